//! How a part of Relay declares the settings that it reads.

use serde::de::DeserializeOwned;

/// One setting, as its declaration describes it. `docs/settings.md` is generated from these.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub key: &'static str,
    /// The value that is read when none is set, written as a user would write it. Empty for none.
    pub default: &'static str,
    /// Markdown, whose links start from `docs/`.
    pub meaning: &'static str,
}

/// Settings that are read together. [`group!`](crate::group) implements this.
pub trait Group: DeserializeOwned {
    const DECLARED: &[Setting];
    /// The keys that hold a secret. Each can also be in the file that `<key>_file` names.
    const SECRETS: &[&str];
}

/// Declares a struct of settings. A field's name is its key, its doc comment is its entry in the
/// manual, and `= "…"` gives its default. `secrets:` after the struct names the secret fields.
#[macro_export]
macro_rules! group {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(
                $(#[doc = $meaning:literal])+
                $(#[serde $serde:tt])?
                $field_visibility:vis $key:ident: $kind:ty $(= $default:expr)?,
            )+
        }
        $(secrets: $($secret:ident),+)?
    ) => {
        #[derive(serde::Deserialize)]
        $(#[$attribute])*
        $visibility struct $name {
            $(
                $(#[doc = $meaning])+
                $(#[serde $serde])?
                $field_visibility $key: $kind,
            )+
        }

        impl $crate::settings::Group for $name {
            const DECLARED: &[$crate::settings::Setting] = &[
                $($crate::settings::Setting {
                    key: stringify!($key),
                    default: [$($default,)? ""][0],
                    meaning: concat!($($meaning),+),
                },)+
                $($($crate::settings::Setting {
                    key: concat!(stringify!($secret), "_file"),
                    default: "",
                    meaning: concat!("A file that holds `", stringify!($secret), "`."),
                },)+)?
            ];
            const SECRETS: &[&str] = &[$($(stringify!($secret)),+)?];
        }
    };
}
