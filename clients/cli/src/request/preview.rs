//! `relay ask --dry-run`

use relay_kit::{
    Failure, Outcome, Output, Reason, attachments, connect,
    render::{count, table},
    several, sha256,
};
use relay_packs::Size;
use relay_sdk::{
    Client,
    v1::{AttachedFile, CarrierRoute},
};
use serde_json::{Map, Value, json};

use super::{MOST_BYTES, Request, material, routes};

#[derive(serde::Serialize)]
struct Attached {
    name: String,
    media_type: &'static str,
    size_bytes: u64,
    sha256: String,
}

/// Shows what would be sent to each of `names`, and fails where the real command would refuse it.
pub(crate) async fn dry_run(
    request: Request,
    names: &[&str],
    via: &[String],
    out: &Output,
) -> Outcome {
    let client = &connect(out).await?;
    if let [name] = names {
        let result = preview(client, request, name, via, out).await?;
        return out.result(result, || "Nothing was sent.".to_owned());
    }
    let mut outcomes = Vec::new();
    for &name in names {
        out.text(&several::heading(name))?;
        let outcome = preview(client, request.clone(), name, via, out).await;
        outcomes.push(several::report(name.to_owned(), outcome, out));
    }
    several::sum_up("previews", outcomes, out).and_then(|()| out.text("Nothing was sent.\n"))
}

async fn preview(
    client: &Client,
    request: Request,
    name: &str,
    via: &[String],
    out: &Output,
) -> Outcome<Map<String, Value>> {
    let (binding, carriers) = tokio::try_join!(client.binding(name), client.carriers())?;
    let parts = request.material.parts.iter().map(|part| (part.name(), Size::of(&part.text)));
    let parts: Vec<_> = parts.collect();
    let skipped = request.material.skipped.iter().map(|it| (material::name(&it.path), it.why));
    let skipped: Vec<_> = skipped.collect();
    let (checked, secrets) = (request.check(), request.secrets.clone());
    let senders: Vec<_> = routes(&binding, via, &carriers).filter(|route| route.can_send).collect();
    let attached = attached(&request.attachments)?;
    let text = request.fit(client, name, via, out).await?.text;
    let size = Size::of(&text);

    // The request can go if any one route takes it, so the roomiest counts.
    let or_any = |limit| if limit == 0 { u64::MAX } else { limit };
    let limits = senders
        .iter()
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
    lines.extend(attached.iter().map(|file| {
        format!(
            "Attached {}: {}, {}.\n",
            file.name,
            file.media_type,
            count(file.size_bytes, "byte")
        )
    }));
    let (amount, target) = (count(size.characters as u64, "character"), &binding.target);
    lines += &format!("That is {amount}, and {name} takes up to {limit}. Tokens are estimated.\n");
    out.text(&lines)?;

    let files = parts.iter().map(|(name, size)| json!({ "name": name, "size": size }));
    let skipped = skipped.iter().map(|(name, why)| json!({ "name": name, "why": why }));
    let result = Map::from_iter(
        [
            ("parts", files.collect::<Value>()),
            ("skipped", skipped.collect()),
            ("attachments", json!(attached)),
            ("secrets", secrets.into()),
            ("size", json!(size)),
            ("max_bytes", bytes.into()),
            ("max_characters", Some(characters).filter(|it| *it != u64::MAX).into()),
            ("request_sha256", sha256(&text).into()),
            ("request", text.into()),
        ]
        .map(|(key, value)| (key.to_owned(), value)),
    );
    let failure = match checked.and_then(|()| check_attached(&attached, &senders, name)) {
        Err(failure) => failure,
        Ok(()) if !binding.allow_send => {
            let remedy = format!("Run `relay bind {name} {target} --allow-send`.");
            Failure::new(Reason::SendNotGranted, format!("`{name}` only reads"), remedy)
        }
        Ok(()) if !fits => {
            let detail = format!("the request is over the limit of {limit} for {target}");
            Failure::new(Reason::RequestTooLarge, detail, "Send less, or send it in parts.")
        }
        Ok(()) => return Ok(result),
    };
    Err(failure.with_result(result))
}

fn attached(files: &[AttachedFile]) -> Outcome<Vec<Attached>> {
    let examine = |AttachedFile { name, content }: &AttachedFile| {
        let media_type = relay_attachment::media_type(name, content).map_err(|fault| {
            let remedy = "Save or export the file again, or scale the image down.";
            Failure::new(Reason::BadAttachment, format!("{name} {fault}"), remedy)
        })?;
        let (size_bytes, sha256) = (content.len() as u64, sha256(content));
        Ok(Attached { name: name.clone(), media_type, size_bytes, sha256 })
    };
    files.iter().map(examine).collect()
}

/// Refuses files that none of the routes to `name` can carry.
fn check_attached(files: &[Attached], senders: &[&CarrierRoute], name: &str) -> Outcome {
    let limit = |route: &CarrierRoute| match route.max_attached_bytes {
        0 => attachments::MOST_BYTES,
        own => own.min(attachments::MOST_BYTES),
    };
    let carries = |route: &&CarrierRoute| {
        let takes = |file: &Attached| {
            route.attachment_types.iter().any(|it| it == file.media_type || it == "*/*")
        };
        files.iter().all(takes)
            && files.iter().map(|file| file.size_bytes).sum::<u64>() <= limit(route)
    };
    if senders.is_empty() || senders.iter().any(carries) {
        return Ok(());
    }
    let detail = match senders.iter().find(|route| !route.attachment_types.is_empty()) {
        Some(route) => format!(
            "`{name}` takes only {}, up to {} bytes",
            route.attachment_types.join(", "),
            limit(route)
        ),
        None => format!("`{name}` takes no attachments"),
    };
    let remedy = "Leave the file out or make it smaller. Text can go with --file.";
    Err(Failure::new(Reason::UnsupportedAttachment, detail, remedy))
}
