//! The JSON form of the API's messages, shared by receipts and every client.
//!
//! It differs from protobuf's own mapping in ways that suit `jq`: keys are snake_case, every field
//! is present (`null` when unset), enum values are lower-case without their prefix, integers are
//! numbers, durations are seconds and times are RFC 3339.

use std::sync::LazyLock;

use prost_reflect::{
    DescriptorPool, DynamicMessage, EnumDescriptor, Kind, ReflectMessage, Value as Field,
};
use serde_json::{Map, Value};

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(crate::DESCRIPTORS).expect("the build script wrote valid descriptors")
});

/// Renders one of this crate's messages.
pub fn object<M: prost::Name>(message: &M) -> Map<String, Value> {
    let descriptor = POOL.get_message_by_name(&M::full_name()).expect("a message of this crate");
    let mut dynamic = DynamicMessage::new(descriptor);
    dynamic.transcode_from(message).expect("a message fits its own descriptor");
    fields(&dynamic)
}

fn fields(message: &DynamicMessage) -> Map<String, Value> {
    let descriptor = message.descriptor();
    descriptor
        .fields()
        .map(|field| {
            let unset = field.supports_presence() && !message.has_field(&field);
            let json =
                if unset { Value::Null } else { value(&message.get_field(&field), &field.kind()) };
            (field.name().to_owned(), json)
        })
        .collect()
}

fn value(field: &Field, kind: &Kind) -> Value {
    match field {
        Field::Bool(v) => (*v).into(),
        Field::I32(v) => (*v).into(),
        Field::I64(v) => (*v).into(),
        Field::U32(v) => (*v).into(),
        Field::U64(v) => (*v).into(),
        Field::F32(v) => (*v).into(),
        Field::F64(v) => (*v).into(),
        Field::String(v) => v.as_str().into(),
        Field::Bytes(v) => String::from_utf8_lossy(v).into(),
        Field::EnumNumber(v) => kind.as_enum().and_then(|values| word(values, *v)).into(),
        Field::Message(v) => nested(v),
        Field::List(items) => items.iter().map(|item| value(item, kind)).collect(),
        Field::Map(entries) => {
            let entries = entries.iter().filter_map(|(key, item)| Some((key.as_str()?, item)));
            let mut entries: Vec<_> =
                entries.map(|(key, it)| (key, value(it, &Kind::String))).collect();
            entries.sort_by_key(|(key, _)| *key);
            entries.into_iter().collect()
        }
    }
}

fn nested(message: &DynamicMessage) -> Value {
    match message.descriptor().full_name() {
        "google.protobuf.Timestamp" => {
            let time = message.transcode_to().ok().and_then(|time| crate::time::instant(&time));
            time.map(|time| format!("{time:.3}")).into()
        }
        "google.protobuf.Duration" => {
            let span = message.transcode_to().ok().and_then(|span| crate::time::duration(&span));
            span.map(|span| span.as_secs_f64()).into()
        }
        _ => fields(message).into(),
    }
}

/// `EXCHANGE_STATE_QUEUED` becomes `queued`; the zero value and unknown ones have no word.
fn word(values: &EnumDescriptor, number: i32) -> Option<String> {
    let prefix = values.default_value().name().strip_suffix("UNSPECIFIED")?.len();
    let value = values.get_value(number).filter(|_| number != 0)?;
    Some(value.name().get(prefix..)?.to_lowercase())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::v1::{Delivery, Exchange};

    #[test]
    fn enums_times_maps_and_unset_fields_read_plainly() {
        let json = super::object(&Exchange {
            delivery: Delivery::NotSent.into(),
            revision: 7,
            create_time: Some(crate::time::timestamp(1_500)),
            annotations: [("b".into(), "2".into()), ("a".into(), "1".into())].into(),
            ..Exchange::default()
        });
        assert_eq!(json["delivery"], "not_sent");
        assert_eq!(json["state"], json!(null));
        assert_eq!(json["revision"], 7);
        assert_eq!(json["create_time"], "1970-01-01T00:00:01.500Z");
        assert_eq!(json["annotations"].to_string(), r#"{"a":"1","b":"2"}"#);
        assert_eq!(json["receipt_path"], json!(null));
        assert_eq!(json["missing_proof"], json!([]));
    }
}
