//! A program that uses one of the SDKs and does as a test says, so that one test covers them all.

use std::{env, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use relay_tests::{PATIENCE, Stack, relay_binary, repository, tool};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    Python,
    Asyncio,
    TypeScript,
}

/// Makes a test of each function for each SDK.
macro_rules! for_each_sdk {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::caller::Sdk;
            #[tokio::test]
            async fn python() -> anyhow::Result<()> { super::$test(Sdk::Python).await }
            #[tokio::test]
            async fn asyncio() -> anyhow::Result<()> { super::$test(Sdk::Asyncio).await }
            #[tokio::test]
            async fn typescript() -> anyhow::Result<()> { super::$test(Sdk::TypeScript).await }
        }
    )*};
}
pub(crate) use for_each_sdk;

/// Python with the SDK's source, and our `relay` on its PATH.
pub fn python(stack: &Stack) -> Result<Command> {
    let mut python = with_relay(stack, tool("sdk-venv")?.canonicalize()?.join("python"))?;
    python.env("PYTHONPATH", repository().join("clients/python/src"));
    Ok(python)
}

fn with_relay(stack: &Stack, program: PathBuf) -> Result<Command> {
    let (ours, path) =
        (relay_binary()?.with_file_name(""), env::var_os("PATH").unwrap_or_default());
    let mut command = Command::from(stack.program(program));
    command.env("PATH", env::join_paths([ours].into_iter().chain(env::split_paths(&path)))?);
    command.kill_on_drop(true);
    Ok(command)
}

pub struct Caller {
    process: Child,
    results: Lines<BufReader<ChildStdout>>,
}

impl Caller {
    pub fn new(sdk: Sdk, stack: &Stack) -> Result<Self> {
        Self::with(sdk, stack, json!({}))
    }

    /// `options` are the client's, under TypeScript's names.
    pub fn with(sdk: Sdk, stack: &Stack, options: Value) -> Result<Self> {
        let (mut command, script, class) = match sdk {
            Sdk::Python => (python(stack)?, "caller.py", Some("Client")),
            Sdk::Asyncio => (python(stack)?, "caller.py", Some("AsyncClient")),
            Sdk::TypeScript => (with_relay(stack, "node".into())?, "caller.js", None),
        };
        command.arg(repository().join("tests/tests/sdk").join(script)).args(class);
        command.arg(options.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        Ok(Self { results: BufReader::new(process.stdout.take().unwrap()).lines(), process })
    }

    pub async fn begin(&mut self, method: &str, args: &[&str], options: Value) -> Result<()> {
        let line = format!("{}\n", json!([method, args, options]));
        Ok(self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).await?)
    }

    pub async fn next(&mut self) -> Result<Value> {
        let line = timeout(PATIENCE, self.results.next_line()).await??;
        Ok(serde_json::from_str(&line.context("the caller has ended")?)?)
    }

    pub async fn call(&mut self, method: &str, args: &[&str], options: Value) -> Result<Value> {
        self.begin(method, args, options).await?;
        self.next().await
    }

    pub async fn ok(&mut self, method: &str, args: &[&str], options: Value) -> Result<Value> {
        let result = self.call(method, args, options).await?;
        result.get("ok").cloned().with_context(|| format!("{method}: {result}"))
    }

    /// Every class that would catch the error but `RelayError`, and then its reason.
    pub async fn error(&mut self, method: &str, args: &[&str], options: Value) -> Result<String> {
        let result = self.call(method, args, options).await?;
        let kinds = result["error"].as_array().with_context(|| format!("{method}: {result}"))?;
        let words = kinds.iter().chain([&result["reason"]]).filter_map(Value::as_str);
        Ok(Vec::from_iter(words.filter(|it| *it != "RelayError")).join(" "))
    }

    /// An open client must not keep its process alive.
    pub async fn end(mut self) -> Result<()> {
        self.process.stdin.take();
        ensure!(timeout(PATIENCE, self.process.wait()).await??.success());
        Ok(())
    }
}
