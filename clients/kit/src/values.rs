//! The values that the flags of any command take.

use std::time::Duration;

/// A length of time such as `90s`, `1h30m` or `7d`. A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<u64>() {
        Ok(seconds) => duration_with_unit(&format!("{seconds}s")),
        Err(_) => duration_with_unit(text),
    }
}

/// For flags where mistaking days for seconds would lose data.
pub fn duration_with_unit(text: &str) -> Result<Duration, String> {
    Ok(relay_base::settings::interval(text)?)
}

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
}
