//! What no released OpenCode stores. The real server does the work, and a proxy edits what it lists.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Router,
    body::{Body, Bytes},
    http::{Method, Uri},
    response::{IntoResponse, Response},
};
use relay_tests::{
    Stack,
    model::Reply,
    opencode::{OpenCode, Server},
};
use serde_json::{Value, json};

/// Changes the step that answers the newest prompt.
type Edit = fn(&mut Value);

async fn forward(server: &Server, edit: Edit, method: Method, uri: Uri, body: Bytes) -> Response {
    let request = server.request(method, &uri.to_string()).body(body);
    let answer = request.header("content-type", "application/json").send().await.unwrap();
    if uri.path() == "/global/health" {
        return axum::Json(json!({"version": "1.99.0"})).into_response();
    }
    if !uri.path().ends_with("/message") || !uri.path().starts_with("/session") {
        return (answer.status(), Body::from_stream(answer.bytes_stream())).into_response();
    }
    let mut history: Vec<Value> = answer.json().await.unwrap();
    if let Some(step) = history.last_mut().filter(|it| it["info"]["time"]["completed"].is_u64()) {
        edit(step);
    }
    axum::Json(history).into_response()
}

fn add(step: &mut Value, part: Value) {
    step["parts"].as_array_mut().unwrap().push(part);
}

/// A running stack behind the proxy, and the edit that the proxy makes.
async fn proxied(opencode: &OpenCode) -> Result<(Stack, Arc<Mutex<Edit>>)> {
    let (mut stack, edit) = (Stack::new()?, Arc::new(Mutex::new((|_| {}) as Edit)));
    let listener = tokio::net::TcpListener::bind(stack.address(7470)).await?;
    let (server, current) = (opencode.server.clone(), edit.clone());
    let proxy = Router::new().fallback(move |method: Method, uri: Uri, body: Bytes| {
        let (server, edit) = (server.clone(), *current.lock().unwrap());
        async move { forward(&server, edit, method, uri, body).await }
    });
    tokio::spawn(axum::serve(listener, proxy).into_future());
    let url = format!("http://{}", stack.address(7470));
    stack.env("RELAY_OPENCODE_URL", url).up().await?;
    Ok((stack, edit))
}

#[tokio::test]
async fn only_a_harmless_unknown_completes_and_none_allows_a_resend() -> Result<()> {
    let opencode = OpenCode::start().await?;
    let (stack, edit) = proxied(&opencode).await?;
    let answer = || Reply::new().answer("Done.");
    let table: [(&str, Edit, Reply, &str); 6] = [
        (
            "part meter",
            |step| add(step, json!({"type": "meter", "id": "prt_1", "state": 3, "text": null})),
            answer(),
            "reply_bound",
        ),
        (
            "part note",
            |step| add(step, json!({"type": "note", "body": [{"words": "And more."}]})),
            answer(),
            "unrecognised_item",
        ),
        (
            "part file",
            |step| add(step, json!({"type": "file", "url": "data:,x"})),
            answer(),
            "unrecognised_item",
        ),
        (
            "phase aside",
            |step| add(step, json!({"type": "text", "metadata": {"x": {"phase": "aside"}}})),
            answer(),
            "unrecognised_item",
        ),
        (
            "finish paused",
            |step| step["info"]["finish"] = "paused".into(),
            answer(),
            "unrecognised_item",
        ),
        (
            "error SpendError",
            |step| {
                step["info"]["error"] = json!({"name": "SpendError", "data": {"statusCode": 503}})
            },
            Reply::http_error(400),
            "turn_failed",
        ),
    ];
    for (number, (item, change, reply, reason)) in table.into_iter().enumerate() {
        let (name, session) = (format!("worker-{number}"), opencode.session().await?);
        stack.bind(&name, &format!("opencode:{session}")).await?;
        *edit.lock().unwrap() = change;
        opencode.model().next(reply);
        let asked = stack.relay(&["ask", &name, "Work.", "--resend", "once", "--json"]).await?;
        let asked = asked.json()?;
        assert_eq!(asked["reason"], reason, "{item}: {asked:#}");
        assert!(asked["transport_evidence"].to_string().contains(item), "{item}: {asked:#}");
        assert_eq!(opencode.prompts(&session).await?, ["Work."], "{item}");
    }
    Ok(())
}

#[tokio::test]
async fn a_newer_version_works_and_bind_and_doctor_say_that_it_is_untested() -> Result<()> {
    let opencode = OpenCode::start().await?;
    let (stack, _) = proxied(&opencode).await?;
    let target = format!("opencode:{}", opencode.session().await?);
    let warning = "warning: OpenCode 1.99.0 is newer than any";
    let bound = stack.relay(&["bind", "worker", &target]).await?.ok()?;
    // A slow host adds a line before it.
    assert!(bound.stderr.lines().any(|line| line.starts_with(warning)), "{bound:?}");
    for name in ["host opencode", "binding worker"] {
        let found = crate::versions::check(&stack, name, &[]).await?;
        assert!(found.starts_with("ok: ") && found.contains(warning), "{found}");
    }
    Ok(())
}
