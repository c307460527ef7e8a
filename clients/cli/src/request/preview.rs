//! `relay ask --dry-run`

use relay_kit::{
    Failure, Outcome, Output, Reason, connect,
    render::{count, table},
    sha256,
};
use relay_packs::Size;
use serde_json::{Map, Value, json};

use super::{MOST_BYTES, Request, material, routes};

/// Shows what would be sent to `name`, and fails where the real command would refuse it.
pub(crate) async fn dry_run(request: Request, name: &str, via: &[String], out: &Output) -> Outcome {
    let client = connect(out).await?;
    let (binding, carriers) = tokio::try_join!(client.binding(name), client.carriers())?;
    let parts = request.material.parts.iter().map(|part| (part.name(), Size::of(&part.text)));
    let parts: Vec<_> = parts.collect();
    let skipped = request.material.skipped.iter().map(|it| (material::name(&it.path), it.why));
    let skipped: Vec<_> = skipped.collect();
    let (checked, secrets) = (request.check(), request.secrets.clone());
    let text = request.fit(&client, name, via, out).await?.text;
    let size = Size::of(&text);

    // The request can go if any one route takes it, so the roomiest counts.
    let or_any = |limit| if limit == 0 { u64::MAX } else { limit };
    let limits = routes(&binding, via, &carriers)
        .filter(|route| route.can_send)
        .map(|route| (or_any(route.max_bytes).min(MOST_BYTES), or_any(route.max_characters)));
    let (bytes, characters) =
        limits.max_by_key(|it| it.0.min(it.1)).unwrap_or((MOST_BYTES, u64::MAX));
    let fits = size.bytes as u64 <= bytes && size.characters as u64 <= characters;
    let limit = match characters < bytes {
        true => format!("{characters} characters"),
        false => format!("{bytes} bytes"),
    };

    let row =
        |name: &str, size: &Size| [name.into(), size.bytes.to_string(), size.tokens.to_string()];
    let rows = parts.iter().map(|(name, size)| row(name, size));
    let mut lines = table(["PART", "BYTES", "TOKENS"], rows.chain([row("whole request", &size)]));
    lines.extend(skipped.iter().map(|(name, why)| format!("Skipped {name}: {why}.\n")));
    let (amount, target) = (count(size.characters as u64, "character"), &binding.target);
    lines += &format!("That is {amount}, and {name} takes up to {limit}. Tokens are estimated.\n");
    out.text(&lines)?;

    let files = parts.iter().map(|(name, size)| json!({ "name": name, "size": size }));
    let skipped = skipped.iter().map(|(name, why)| json!({ "name": name, "why": why }));
    let result = Map::from_iter(
        [
            ("parts", files.collect::<Value>()),
            ("skipped", skipped.collect()),
            ("secrets", secrets.into()),
            ("size", json!(size)),
            ("max_bytes", bytes.into()),
            ("max_characters", Some(characters).filter(|it| *it != u64::MAX).into()),
            ("request_sha256", sha256(&text).into()),
            ("request", text.into()),
        ]
        .map(|(key, value)| (key.to_owned(), value)),
    );
    let failure = match checked {
        Err(failure) => failure,
        Ok(()) if !binding.allow_send => {
            let remedy = format!("Run `relay bind {name} {target} --allow-send`.");
            Failure::new(Reason::SendNotGranted, format!("`{name}` only reads"), remedy)
        }
        Ok(()) if !fits => {
            let detail = format!("the request is over the limit of {limit} for {target}");
            Failure::new(Reason::RequestTooLarge, detail, "Send less, or send it in parts.")
        }
        Ok(()) => return out.result(result, || "Nothing was sent.".to_owned()),
    };
    Err(failure.with_result(result))
}
