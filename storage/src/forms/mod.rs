//! What each record looks like on the disk, in either backend and in a backup.
//!
//! The rules' types know nothing of this. `records` names the JSON key of every field, so renaming
//! a field breaks the build there and leaves the disk as it is.

mod memory;
pub mod receipt;
mod records;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use base64::{DecodeError, Engine, prelude::BASE64_STANDARD};
use relay_rules::{Digest, Reason, Target, Time};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Bytes, Result};

/// A value that has a stored form.
pub trait Stored: Sized {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> Self;
}

pub fn encode(value: &impl Stored) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&value.to_form())?)
}

pub fn decode<T: Stored>(json: &[u8]) -> Result<T> {
    Ok(T::from_form(serde_json::from_slice(json)?))
}

/// Each of these has one documented spelling, which is also its form.
macro_rules! as_it_is {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            type Form = Self;

            fn to_form(&self) -> Self {
                self.clone()
            }

            fn from_form(form: Self) -> Self {
                form
            }
        }
    )*};
}

as_it_is!(bool, u32, u64, String, Duration, Digest, BTreeSet<Digest>, Reason, Target, Time);
as_it_is!([Option<String>; 3]);

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Base64(Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = DecodeError;

    fn try_from(text: String) -> Result<Self, DecodeError> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

impl From<Base64> for String {
    fn from(Base64(bytes): Base64) -> Self {
        BASE64_STANDARD.encode(bytes)
    }
}

impl Stored for Bytes {
    type Form = Base64;

    fn to_form(&self) -> Base64 {
        Base64(self.0.clone())
    }

    fn from_form(Base64(bytes): Base64) -> Self {
        Self(bytes)
    }
}

/// A container's form holds the forms of what it holds.
macro_rules! container {
    ($type:ty as $form:ty, $to_form:expr, $from_form:expr) => {
        impl<T: Stored> Stored for $type {
            type Form = $form;

            fn to_form(&self) -> $form {
                ($to_form as fn(&Self) -> $form)(self)
            }

            fn from_form(form: $form) -> Self {
                ($from_form as fn($form) -> Self)(form)
            }
        }
    };
}

container!(Arc<T> as T::Form, |it| T::to_form(it), |form| T::from_form(form).into());
container!(Box<T> as T::Form, |it| T::to_form(it), |form| T::from_form(form).into());
container!(Option<T> as Option<T::Form>, |it| it.as_ref().map(T::to_form), |it| it.map(T::from_form));
container!(
    Vec<T> as Vec<T::Form>,
    |all| all.iter().map(T::to_form).collect(),
    |all| all.into_iter().map(T::from_form).collect()
);
container!(
    BTreeMap<String, T> as BTreeMap<String, T::Form>,
    |all| all.iter().map(|(key, it)| (key.clone(), it.to_form())).collect(),
    |all| all.into_iter().map(|(key, it)| (key, T::from_form(it))).collect()
);

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Form = (A::Form, B::Form);

    fn to_form(&self) -> Self::Form {
        (self.0.to_form(), self.1.to_form())
    }

    fn from_form((a, b): Self::Form) -> Self {
        (A::from_form(a), B::from_form(b))
    }
}

/// Stores each struct as a JSON object, with `"key" field: Type` for every field.
macro_rules! objects {
    ($($(#[$derived:meta])? $type:ty { $($(#[$added:meta])? $key:literal $field:ident: $of:ty,)* })*) => {$(
        const _: () = {
            #[derive(serde::Serialize, serde::Deserialize)]
            $(#[$derived])?
            pub struct Form {
                $(#[serde(rename = $key $(, $added)?)] $field: <$of as Stored>::Form,)*
            }

            impl Stored for $type {
                type Form = Form;

                fn to_form(&self) -> Form {
                    Form { $($field: self.$field.to_form(),)* }
                }

                fn from_form(form: Form) -> Self {
                    Self { $($field: Stored::from_form(form.$field),)* }
                }
            }
        };
    )*};
}

/// Stores each variant of an enum as its `"key"`, or as an object with that key if it has data.
macro_rules! variants {
    ($($type:ty { $(
        $key:literal $variant:ident
        $(($($item:ident: $item_of:ty),*))? $({ $field_key:literal $field:ident: $of:ty })?,
    )* })*) => {$(
        const _: () = {
            #[derive(serde::Serialize, serde::Deserialize)]
            #[allow(clippy::large_enum_variant, reason = "a form lives only while it is written")]
            pub enum Form {$(
                #[serde(rename = $key)]
                $variant
                $(($(<$item_of as Stored>::Form),*))?
                $({ #[serde(rename = $field_key)] $field: <$of as Stored>::Form })?,
            )*}

            impl Stored for $type {
                type Form = Form;

                fn to_form(&self) -> Form {
                    match self {$(
                        Self::$variant $(($($item),*))? $({ $field })? =>
                            Form::$variant $(($($item.to_form()),*))? $({ $field: $field.to_form() })?,
                    )*}
                }

                fn from_form(form: Form) -> Self {
                    match form {$(
                        Form::$variant $(($($item),*))? $({ $field })? => Self::$variant
                            $(($(Stored::from_form($item)),*))? $({ $field: Stored::from_form($field) })?,
                    )*}
                }
            }
        };
    )*};
}

use {objects, variants};
