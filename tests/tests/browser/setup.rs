//! `relay browser` and `relay doctor`, in the order in which a new user meets them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use anyhow::{Context, Result};
use relay_tests::{
    Stack,
    browser::{Browser, Engine, Opened, Rig, Setup},
    replica::{Chat, Composer, Language, Layout, Page, Replica},
    wait_for,
};

in_both_browsers!(diagnoses);

#[tokio::test(flavor = "multi_thread")]
async fn open_starts_chromium() -> Result<()> {
    from_nothing_to_a_reply(Engine::Chromium).await
}

#[tokio::test(flavor = "multi_thread")]
async fn open_starts_firefox() -> Result<()> {
    from_nothing_to_a_reply(Engine::Firefox).await
}

/// Relay starts itself with the first command, before any browser is set up.
async fn from_nothing_to_a_reply(engine: Engine) -> Result<()> {
    let (replica, mut stack) = (Replica::start().await?, Stack::new()?);
    stack.env("RELAY_BROWSER_ORIGIN", replica.origin());
    let chat = replica.chat(Page::default());
    chat.earlier("Hello", "Hello!");
    replica.land_on(&chat);

    let bind = ["bind", "plan", &chat.url(), "--allow-send"];
    let refused = stack.relay(&bind).await?.exits(1)?;
    assert!(refused.stderr.contains("relay browser open"), "{refused:?}");

    let browser = Opened::start(&stack, engine).await?;
    chat.until_loaded(1).await?;
    wait_for("the tab to be found", async || Ok(stack.relay(&bind).await?.ok().ok())).await?;
    assert_eq!(stack.relay(&["ask", "plan", "What is left?"]).await?.ok()?.stdout, "Reply 2.");
    assert!(about(&stack, &chat, &[]).await?.starts_with("ok"));
    assert_eq!(browser.listening_ports()?, [""; 0]);

    stack.relay(&["down"]).await?.ok()?;
    assert_eq!(stack.relay(&["ask", "plan", "And now?"]).await?.ok()?.stdout, "Reply 3.");
    if engine == Engine::Chromium {
        assert!(Opened::run(&stack, engine).await?["pid"].is_null(), "it started a second one");
    }
    chat.has_received(&["What is left?", "And now?"]).await
}

#[tokio::test]
async fn a_browser_that_cannot_start_is_named_and_quoted() -> Result<()> {
    let (replica, mut stack) = (Replica::start().await?, Stack::new()?);
    stack.env("RELAY_BROWSER_ORIGIN", replica.origin());
    stack.env("DISPLAY", "").env("WAYLAND_DISPLAY", "").env("XDG_SESSION_TYPE", "x11");
    let chromium = Opened::program(Engine::Chromium);
    for (program, words) in [
        ("./absent", "browser_not_found"),
        ("false", "browser_not_started"),
        ("true", "browser_not_started"),
        (&chromium, "Missing X server"),
    ] {
        let run = stack.relay(&["browser", "open", "--browser", program]).await?.exits(1)?;
        assert!(run.stderr.contains(words), "{run:?}");
    }
    Ok(())
}

/// Scripts stand in for `snap` and for Ubuntu's wrapper, and say what they were asked to use.
#[tokio::test]
async fn a_snap_is_given_folders_that_it_may_use() -> Result<()> {
    let mut stack = Stack::new()?;
    let (snap, user) = (stack.dir().join("snap"), stack.dir().join("user"));
    fs::write(&snap, "#!/bin/sh\necho \"$@\"\nexit 1\n")?;
    fs::set_permissions(&snap, fs::Permissions::from_mode(0o700))?;
    symlink(&snap, stack.dir().join("chromium"))?;
    let wrapper = stack.dir().join("chromium-browser");
    fs::write(&wrapper, "#!/bin/sh\necho \"$@\"\nexit 1\nexec /snap/bin/chromium \"$@\"\n")?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))?;
    stack.env("HOME", &user);
    for program in ["./chromium", "./chromium-browser"] {
        let run = stack.relay(&["browser", "open", "--browser", program]).await?.exits(1)?;
        for flag in ["--user-data-dir", "--load-extension"] {
            let expected = format!("{flag}={}/snap/chromium/common/relay-", user.display());
            assert!(run.stderr.contains(&expected), "{run:?}");
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_extension_with_another_token_is_turned_away() -> Result<()> {
    let (replica, mut stack) = (Replica::start().await?, Stack::new()?);
    stack.env("RELAY_BROWSER_ORIGIN", replica.origin());
    let steps = stack.relay(&["browser", "extension", "out"]).await?.ok()?.stdout;
    let folder = stack.dir().join("out/chrome");
    assert!(steps.contains(&*folder.to_string_lossy()), "{steps}");
    let read = |name| anyhow::Ok(serde_json::from_slice(&fs::read(folder.join(name))?)?);
    let (manifest, mut pairing): (serde_json::Value, serde_json::Value) =
        (read("manifest.json")?, read("pairing.json")?);
    assert_eq!(manifest["host_permissions"], serde_json::json!(["http://127.0.0.1/*"]));
    pairing["token"] = "another".into();
    fs::write(folder.join("pairing.json"), pairing.to_string())?;

    stack.up().await?;
    let _browser = Browser::start(Engine::Chromium, Some(&folder)).await?;
    wait_for("the doctor to name the token", async || {
        let report = stack.relay(&["doctor"]).await?.exits(1)?.stdout;
        Ok(report.contains("the pairing token of another RELAY_HOME").then_some(()))
    })
    .await
}

/// Chromium would go on running its own copy of the old extension's worker.
#[tokio::test(flavor = "multi_thread")]
async fn an_upgraded_extension_runs_once_the_browser_has_restarted() -> Result<()> {
    let (replica, mut stack) = (Replica::start().await?, Stack::new()?);
    stack.env("RELAY_BROWSER_ORIGIN", replica.origin());
    let folder = stack.dir().join("out/chrome");
    let old = serde_json::json!({
        "manifest_version": 3,
        "name": "Relay",
        "version": env!("CARGO_PKG_VERSION"),
        "background": { "service_worker": "background.js", "type": "module" },
    });
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("manifest.json"), old.to_string())?;
    fs::write(folder.join("background.js"), "chrome.runtime.onStartup.addListener(() => {});")?;
    let mut browser = Browser::start(Engine::Chromium, Some(&folder)).await?;
    wait_for("the old worker to be active", async || {
        let Ok(worker) = browser.extension_worker().await else { return Ok(None) };
        let state = worker.eval("registration.active?.state").await;
        Ok(state.is_ok_and(|state| state == "activated").then_some(()))
    })
    .await?;
    browser.quit().await?;

    stack.json(&["browser", "extension", "out"]).await?;
    browser.restart().await?;
    let chat = replica.chat(Page::default());
    chat.earlier("Hello", "Hello!");
    browser.open(&chat.url()).await?;
    let bind = ["bind", "plan", &chat.url()];
    wait_for("the tab to be found", async || Ok(stack.relay(&bind).await?.ok().ok().map(drop)))
        .await
}

async fn diagnoses(setup: Setup) -> Result<()> {
    let rig = &Rig::start(setup).await?;
    in_turn![
        a_saved_page_has_no_text(rig),
        a_selector_is_overridden_without_a_restart(rig),
        an_unknown_part_is_named(rig),
    ]
    .await
}

/// The line of `relay doctor` on the tab that shows `chat`.
async fn about(stack: &Stack, chat: &Chat, flags: &[&str]) -> Result<String> {
    let report = stack.relay(&[&["doctor"], flags].concat()).await?.stdout;
    let line = report.lines().find(|it| it.contains("browser tab") && it.contains(&chat.id()));
    line.map(String::from).with_context(|| format!("the tab is not in\n{report}"))
}

async fn a_saved_page_has_no_text(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.open(Page::default()).await?;
    chat.earlier("persimmon", "[quince](https://example.com/medlar) `loquat`");
    chat.sync().await?;
    let line = about(&rig.stack, &chat, &["--save-page", "page.html"]).await?;
    assert!(line.starts_with("ok") && line.ends_with("Markdown source"), "{line}");

    let saved = fs::read_to_string(rig.stack.dir().join("page.html"))?;
    assert!(saved.contains("data-turn-key"), "{saved}");
    for private in ["persimmon", "quince", "medlar", "loquat", &chat.id(), &chat.turns()[1].id] {
        assert!(!saved.contains(private), "{private} is in\n{saved}");
    }
    chat.has_received(&[]).await
}

async fn a_selector_is_overridden_without_a_restart(rig: &Rig) -> Result<()> {
    let (chat, _) =
        rig.bound(Page { language: Language::Finnish, new_icons: true, ..Page::default() }).await?;
    assert!(about(&rig.stack, &chat, &[]).await?.ends_with("(no Copy button matches)"));

    let file = rig.stack.home().join("selectors.toml");
    fs::write(&file, "version = 1\n[shell]\ncopy = ['button[']")?;
    let refused = rig.ask(&chat, "First").await?.is_refused("unknown_layout").await?;
    assert!(refused.detail.contains("shell.copy"), "{}", refused.detail);

    fs::write(&file, "version = 1\n[shell]\ncopy = ['button[aria-label=\"Kopioi\"]']")?;
    let result = rig.stack.json(&["ask", &chat.id(), "Second"]).await?;
    assert_eq!(result["transport_evidence"]["reply_form"], "source");
    fs::remove_file(file)?;
    chat.has_received(&["Second"]).await
}

async fn an_unknown_part_is_named(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.open(Page { composer: Composer::Lexical, ..Page::default() }).await?;
    let line = about(&rig.stack, &chat, &[]).await?;
    assert!(line.starts_with("FAILED") && line.contains("a Lexical editor"), "{line}");

    chat.change(|page| *page = Page::of(Layout::Unknown));
    chat.sync().await?;
    let line = about(&rig.stack, &chat, &[]).await?;
    assert!(line.contains("the turns (shell.exchange or classic.turn)"), "{line}");
    let refused = rig.stack.relay(&["bind", "new", &chat.url(), "--json"]).await?.exits(1)?;
    assert_eq!(refused.json()?["reason"], "unknown_layout");
    Ok(())
}
