//! Where the console listens, and whom it answers.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use anyhow::{Context, Result};
use relay_tests::Stack;
use reqwest::Url;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::rig::{Rig, conversation};

async fn link(stack: &Stack, flags: &[&str]) -> Result<Url> {
    let printed = stack.json(&[&["console", "--detach"], flags].concat()).await?;
    Ok(printed["url"].as_str().context("a link")?.parse()?)
}

/// The whole answer to a request with exactly these headers.
async fn answer(link: &Url, request: &str, headers: &[&str]) -> Result<String> {
    let mut stream = TcpStream::connect(link.authority()).await?;
    let request =
        format!("{request} HTTP/1.1\r\nConnection: close\r\n{}\r\n\r\n", headers.join("\r\n"));
    stream.write_all(request.as_bytes()).await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    Ok(answer)
}

#[tokio::test]
async fn only_its_own_page_with_the_token_is_answered() -> Result<()> {
    let stack = Stack::new()?;
    let link = link(&stack, &["--port=0"]).await?;
    let (port, secret) = (link.port().unwrap(), &link.fragment().unwrap()["token=".len()..]);
    let (host, token) =
        (&*format!("Host: 127.0.0.1:{port}"), &*format!("Authorization: Bearer {secret}"));
    for (headers, status) in [
        (&[host][..], 401),
        (&[host, "Authorization: Bearer wrong"], 401),
        (&[host, &format!("Cookie: token={secret}")], 401),
        (&[&format!("Host: other.example:{port}"), token], 403),
        (&[&format!("Host: 127.0.0.1.other.example:{port}"), token], 403),
        (&[host, token, "Origin: https://other.example"], 403),
        (&[host, token, "Origin: http://127.0.0.1:1"], 403),
        (&[host, token, "Origin: null"], 403),
        (&[host, token, &format!("Origin: http://127.0.0.1:{port}")], 200),
        (&[&format!("Host: localhost:{port}"), token], 200),
    ] {
        let answer = answer(&link, "POST /api/drafts", headers).await?;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{headers:?}: {answer}");
        assert!(answer.contains("content-security-policy: default-src 'none'"), "{answer}");
    }
    let drafts = answer(&link, "GET /api/drafts", &[host, token]).await?;
    assert_eq!(drafts.matches("Untitled draft").count(), 2);
    for path in ["drafts", "live", "messages/0", "about", "histories/0", "revisions/0/backup"] {
        let answer = answer(&link, &format!("GET /api/{path}"), &[host]).await?;
        assert!(answer.starts_with("HTTP/1.1 401"), "{path}: {answer}");
    }
    let page = answer(&link, "GET /", &[host]).await?;
    assert!(page.starts_with("HTTP/1.1 200") && !page.contains(secret));
    assert_eq!(fs::metadata(stack.home().join("console/token"))?.permissions().mode() & 0o077, 0);
    Ok(())
}

#[tokio::test]
async fn it_listens_on_loopback_near_6400_and_once_for_each_home() -> Result<()> {
    let (stack, second) = (Stack::new()?, Stack::new()?);
    let first = link(&stack, &[]).await?;
    assert_eq!(first.host_str(), Some("127.0.0.1"));
    assert!((6400..=6409).contains(&first.port().unwrap()));
    assert_eq!(stack.json(&["console"]).await?["url"], first.as_str());

    // Its links must go on working when the port that it had to pass over is free again.
    let moved = link(&second, &[]).await?;
    stack.json(&["down"]).await?;
    second.json(&["down"]).await?;
    assert_eq!(link(&second, &[]).await?, moved);

    let taken = TcpListener::bind("127.0.0.1:0")?;
    let port = format!("--port={}", taken.local_addr()?.port());
    let refused = stack.relay(&["console", "--detach", &port, "--json"]).await?.exits(1)?;
    assert_eq!(refused.json()?["reason"], "port_in_use");
    Ok(())
}

#[tokio::test]
async fn the_browser_enforces_the_policy_and_shows_nothing_without_the_token() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &conversation("Private", &["Private words"])).await?;
    let address = rig.tab.eval("location.href").await?;
    assert_eq!(address, rig.link.split('#').next().unwrap(), "the token leaves the address bar");
    let attempts = "[
        () => document.body.insertAdjacentHTML('beforeend', '<b>x</b>'),
        () => document.createElement('script').text = 'window.ran = 1',
    ].map(attempt => { try { attempt() } catch (error) { return error.name } })";
    assert_eq!(rig.tab.eval(attempts).await?, json!(["TypeError", "TypeError"]));
    let fetched = "fetch('data:,x').then(() => 'allowed', () => 'refused')";
    assert_eq!(rig.tab.eval(fetched).await?, "refused");

    rig.visit(&rig.link[..rig.link.len() - 5]).await?;
    rig.sees("#notices", "cut off").await?;
    rig.sees(".message", "Private words").await?;

    rig.tab.eval("localStorage.clear()").await?;
    rig.visit(address.as_str().unwrap()).await?;
    rig.sees("#locked", "relay console").await?;
    assert!(!rig.text("body").await?.contains("Private"));
    Ok(())
}
