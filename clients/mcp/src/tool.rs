//! What a tool is: a function of its arguments, whose type's documentation is what a model reads.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use relay_kit::{Failure, Outcome, Reason};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::call::Call;

/// What a call can do, from which clients decide whether to ask the user first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Looks at what Relay holds, or at its own arguments.
    Looks,
    /// Also reads a conversation.
    Reads,
    /// Adds to what is stored on this machine; repeating the call adds nothing.
    Stores,
    /// Reads a conversation, and stores what it finds.
    Records,
    /// Makes something new on this machine each time.
    Creates,
    /// Reads a conversation, and makes something new from it each time.
    Copies,
    /// Can make a message go out, though never twice.
    Sends,
    /// Ends an exchange for good.
    Ends,
}

type Answer = BoxFuture<'static, Outcome<Value>>;

pub(crate) struct Tool {
    /// What clients are told of it.
    pub listing: rmcp::model::Tool,
    pub run: Box<dyn Fn(JsonObject, Call) -> Answer + Send + Sync>,
}

impl Tool {
    pub(crate) fn new<A, O, F>(name: &'static str, effect: Effect, run: fn(A, Call) -> F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema,
        F: Future<Output = Outcome<O>> + Send + 'static,
    {
        use Effect::*;
        let mut input = schema::<A>(SchemaSettings::draft2020_12());
        input.entry("properties").or_insert_with(|| JsonObject::new().into());
        let description = input.remove("description");
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
        let hints = ToolAnnotations::new()
            .read_only(matches!(effect, Looks | Reads))
            .destructive(effect == Ends)
            .idempotent(!matches!(effect, Creates | Copies))
            .open_world(matches!(effect, Reads | Records | Copies | Sends | Ends));
        let output = schema::<O>(SchemaSettings::draft2020_12().for_serialize());
        let listing = rmcp::model::Tool::new(name, description.to_owned(), input)
            .with_raw_output_schema(Arc::new(output))
            .with_annotations(hints);
        let run = move |arguments: JsonObject, call| -> Answer {
            Box::pin(async move {
                let arguments = serde_json::from_value(arguments.into()).map_err(invalid)?;
                serde_json::to_value(run(arguments, call).await?).map_err(internal)
            })
        };
        Self { listing, run: Box::new(run) }
    }
}

/// Without references, number formats or `$schema`, each of which some client cannot read.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let tidy = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        schema.remove("format");
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = text.replace('\n', " ");
        }
    });
    let settings = settings.with_transform(tidy).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    std::mem::take(schema.ensure_object())
}

pub(crate) fn error_json(Failure { reason, detail, remedy, .. }: Failure) -> Value {
    serde_json::json!({ "code": reason.to_string(), "message": detail, "remedy": remedy })
}

pub(crate) fn internal(cause: impl ToString) -> Failure {
    Failure::new(Reason::Internal, cause.to_string(), "")
}

pub(crate) fn invalid(problem: impl ToString) -> Failure {
    Failure::new(Reason::InvalidArguments, problem.to_string(), "Follow the tool's input schema.")
}
