//! How the console's selector responds with 10,000 messages, against 200.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use relay_tests::{
    Stack,
    browser::{Browser, Engine},
    console::Window,
};
use serde_json::{Value, json};

use crate::report::{Report, Samples};

const ROUNDS: usize = 30;
/// Each is timed in the page, up to the second frame after its end.
const ACTIONS: [(&str, &str); 3] = [
    ("scroll by a screen", "messages.scrollTop += 700"),
    (
        "tick a message and untick it",
        "for (const _ of ['on', 'off']) {
             const before = preview.textContent;
             messages.querySelector('input').click();
             while (preview.textContent === before) await new Promise(requestAnimationFrame);
         }",
    ),
    (
        "type in the search",
        "search.value = search.value ? '' : 'words';
         search.dispatchEvent(new Event('input'))",
    ),
];

pub async fn run(report: &mut Report) -> Result<()> {
    let (mut stack, browser) = (Stack::new()?, Browser::start(Engine::Chromium, None).await?);
    stack.env("RELAY_CONSOLE_PORT", "0");
    let windows = [open(&stack, &browser, 200).await?, open(&stack, &browser, 10_000).await?];
    for (name, action) in ACTIONS {
        let mut times = [Samples::default(), Samples::default()];
        for _ in 0..ROUNDS {
            for (window, times) in windows.iter().zip(&mut times) {
                times.push(time(window, action).await?);
            }
        }
        let ([short, long], ratio) = (&times, times[1].over(&times[0]));
        report.figure(&format!("200 messages: {name}"), short);
        let result = format_args!("{long}, {ratio:.2}x");
        report.target(&format!("10,000 messages: {name}"), result, "at most 2x", ratio <= 2.0);
    }
    Ok(())
}

async fn open(stack: &Stack, browser: &Browser, length: usize) -> Result<Window> {
    let message = |at| json!({ "role": "user", "text": "Some plain words. ".repeat(1 + at % 60) });
    fs::write(stack.dir().join("chat"), (0..length).map(message).collect::<Value>().to_string())?;
    let opened = stack.json(&["pack", "open", "chat"]).await?;
    let window = Window::open(browser, opened["url"].as_str().context("a link")?).await?;
    window.sees(".message", "").await?;
    Ok(window)
}

async fn time(window: &Window, action: &str) -> Result<Duration> {
    let frame = "await new Promise(requestAnimationFrame)";
    let timed = format!(
        "(async () => {{
            {frame}; const start = performance.now(); {action}; {frame}; {frame};
            return performance.now() - start;
        }})()"
    );
    let milliseconds = window.tab.eval(&timed).await?.as_f64().context("no time")?;
    Ok(Duration::from_secs_f64(milliseconds / 1000.0))
}
