//! The values that flags take.

use std::time::Duration;

use clap::ValueEnum;
use jiff::{Span, SpanRelativeTo};
use relay_sdk::v1;

/// A length of time such as `90s`, `1h30m` or `7d`. A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<u64>() {
        Ok(seconds) => duration_with_unit(&format!("{seconds}s")),
        Err(_) => duration_with_unit(text),
    }
}

/// For flags where mistaking days for seconds would lose data.
pub(crate) fn duration_with_unit(text: &str) -> Result<Duration, String> {
    let span = text.parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|signed| Duration::try_from(signed).ok())
        .ok_or_else(|| "write a length of time such as 90s, 20m, 1h30m or 7d".to_owned())
}

pub(crate) fn annotation(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE".to_owned()),
    }
}

/// Declares a flag's values beside the API's names for them.
macro_rules! choices {
    ($name:ident => $api:ident { $($(#[$doc:meta])* $value:ident,)+ }) => {
        #[derive(Clone, Copy, Debug, ValueEnum)]
        pub(crate) enum $name {
            $($(#[$doc])* $value,)+
        }

        impl From<$name> for i32 {
            fn from(choice: $name) -> i32 {
                match choice {
                    $($name::$value => v1::$api::$value.into(),)+
                }
            }
        }
    };
}

choices!(Mode => Mode {
    /// An ordinary chat
    Chat,
    /// ChatGPT's Work mode
    Work,
    /// A coding agent's thread or session
    Agent,
});

choices!(Resend => ResendPolicy {
    /// Only if that turn ended by a passing fault, with no tools run and no answer text
    Auto,
    /// Even if it ran tools or was stopped
    Once,
    /// Not at all
    Never,
});

choices!(SteerReason => SteerReason {
    /// To change what the worker does
    Corrective,
    /// To ask for a progress report
    Checkpoint,
});

choices!(State => ExchangeState {
    Queued,
    Sending,
    Awaiting,
    Uncertain,
    Completed,
    Failed,
    Cancelled,
});

/// A path that means the same to a process in another folder.
pub fn absolute_path(text: &str) -> Result<String, String> {
    let path = std::path::absolute(text).map_err(|cause| cause.to_string())?;
    path.into_os_string().into_string().map_err(|_| "its folder's name is not UTF-8".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_read_as_people_write_them() {
        for (text, millis) in [
            ("90s", 90_000),
            ("90", 90_000),
            ("0", 0),
            ("1h30m", 5_400_000),
            ("1.5h", 5_400_000),
            ("250ms", 250),
            ("2 weeks", 1_209_600_000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn unclear_lengths_of_time_are_refused() {
        for text in ["", "soon", "-5s", "1 month", "18446744073709551615"] {
            assert!(duration(text).is_err(), "{text}");
        }
        assert!(duration_with_unit("30").is_err());
    }

    #[test]
    fn an_annotation_splits_at_its_first_equals_sign() {
        assert_eq!(annotation("url=a=b"), Ok(("url".into(), "a=b".into())));
        assert!(annotation("=b").is_err() && annotation("a").is_err());
    }
}
