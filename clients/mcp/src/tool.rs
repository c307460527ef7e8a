//! What a tool is. Its type is its arguments, and that type's documentation is what a model reads.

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

pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const EFFECT: Effect;
    type Output: Serialize + JsonSchema;

    fn run(self, call: &Call) -> impl Future<Output = Outcome<Self::Output>> + Send;
}

pub(crate) struct Entry {
    pub tool: rmcp::model::Tool,
    pub run: for<'a> fn(JsonObject, &'a Call<'a>) -> BoxFuture<'a, Outcome<Value>>,
}

impl Entry {
    pub(crate) fn of<T: Tool>() -> Self {
        use Effect::*;
        let mut input = schema::<T>(SchemaSettings::draft2020_12());
        input.entry("properties").or_insert_with(|| JsonObject::new().into());
        let description = input.remove("description");
        let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
        let hints = ToolAnnotations::new()
            .read_only(matches!(T::EFFECT, Looks | Reads))
            .destructive(T::EFFECT == Ends)
            .idempotent(!matches!(T::EFFECT, Creates | Copies))
            .open_world(matches!(T::EFFECT, Reads | Records | Copies | Sends | Ends));
        let output = schema::<T::Output>(SchemaSettings::draft2020_12().for_serialize());
        let tool = rmcp::model::Tool::new(T::NAME, description.to_owned(), input)
            .with_raw_output_schema(Arc::new(output))
            .with_annotations(hints);
        Self { tool, run: |arguments, call| Box::pin(run::<T>(arguments, call)) }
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

async fn run<T: Tool>(arguments: JsonObject, call: &Call<'_>) -> Outcome<Value> {
    let tool: T = serde_json::from_value(arguments.into()).map_err(invalid)?;
    let output = tool.run(call).await?;
    serde_json::to_value(output).map_err(|why| Failure::new(Reason::Internal, why.to_string(), ""))
}

pub(crate) fn invalid(problem: impl ToString) -> Failure {
    Failure::new(Reason::InvalidArguments, problem.to_string(), "Follow the tool's input schema.")
}
