//! The values that flags take.

use clap::ValueEnum;
use relay_sdk::v1;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_splits_at_its_first_equals_sign() {
        assert_eq!(annotation("url=a=b"), Ok(("url".into(), "a=b".into())));
        assert!(annotation("=b").is_err() && annotation("a").is_err());
    }
}
