//! What the commands of a turn can see.

use std::{fs, io::Write};

use anyhow::Result;
use relay_tests::{
    Bound, Run, Stack,
    codex::{Codex, Listen, Server},
    model::{Model, Reply},
    relay_binary, says,
};
use serde_json::{Value, json};

use super::{OpenCodeUser, check, closed_thread, codex_user, refusal, standing};
use crate::support::{files, holds, program};

/// Plain words, so that only their exact value gives them away.
const LOGIN_TOKEN: &str = "marmot crossing 41";
const PROVIDER_KEY: &str = "heron landing 52";
const PROJECT_TOKEN: &str = "badger digging 63";

/// The shell of another project, in which Relay happens to start.
fn in_project_a(stack: &mut Stack) {
    let path = format!("/project-a/venv/bin:{}", std::env::var("PATH").unwrap());
    stack.env("PATH", path).env("VIRTUAL_ENV", "/project-a/venv");
    stack.env("DATABASE_URL", "postgres://project-a/db").env("DEPLOY_TOKEN", "project-a-token");
    stack.env("AWS_SECRET_ACCESS_KEY", "project-a-key").env("GITHUB_TOKEN", "project-a-github");
    stack.env("OTEL_SERVICE_NAME", "ours").env("RELAY_CODEX_TOKEN", "no-model-may-see-this-one");
}

fn has_nothing_of_project_a(seen: &str) {
    for foreign in ["project-a", "OTEL_", "RELAY_"] {
        assert!(!seen.contains(foreign), "{foreign} in {seen}");
    }
}

/// Asks for a turn that runs `env`, and returns what that printed.
async fn seen_by(stack: &Stack, model: &Model, binding: &str, env: Reply) -> Result<String> {
    let prompt = format!("Show {}.", model.requests().len());
    model.on(&prompt, env);
    stack.json(&["ask", binding, &prompt]).await?;
    Ok(model.requests().pop().and_then(|last| last.tool_output).unwrap_or_default())
}

async fn redacted(stack: &Stack, text: &str) -> Result<String> {
    fs::write(stack.dir().join("said"), text)?;
    let mut redact = stack.command(&["redact"]);
    Ok(Run::of(redact.stdin(fs::File::open(stack.dir().join("said"))?)).await?.ok()?.stdout)
}

fn no_file_holds(stack: &Stack, value: &str) -> Result<()> {
    for file in files(&stack.home())?.into_iter().filter(|file| file.is_file()) {
        assert!(!holds(&file, value), "{}", file.display());
    }
    Ok(())
}

/// From here on Codex fails every turn unless it has `SCRIPTED_KEY`.
fn require_key(codex: &Codex) -> Result<()> {
    let file = codex.home.path().join("config.toml");
    let config = fs::read_to_string(&file)?;
    Ok(fs::write(file, config.replace("\nwire_api", "\nenv_key = \"SCRIPTED_KEY\"\nwire_api"))?)
}

#[tokio::test]
async fn codex_gets_the_login_environment_and_its_own_needs_but_no_more() -> Result<()> {
    let (codex, mut stack, target) = codex_user().await?;
    require_key(&codex)?;
    let profile = format!(
        "echo Welcome; export OTEL_EXPORTER_OTLP_HEADERS=a=b RELAY_LOG_LEVEL=info\n\
         case $- in *i*) export LOGIN_TOKEN='{LOGIN_TOKEN}';; esac\n"
    );
    fs::write(stack.dir().join(".profile"), profile)?;
    in_project_a(&mut stack);
    stack.env("RELAY_HOST_VARIABLES", "WANTED").env("WANTED", "yes").env("no_proxy", "127.0.0.1");
    let mut first = stack.command(&["bind", "b", &target, "--allow-send"]);
    Run::of(first.env("SCRIPTED_KEY", PROVIDER_KEY)).await?.ok()?;

    let seen = seen_by(&stack, &codex.model, "b", Reply::new().run("env")).await?;
    has_nothing_of_project_a(&seen);
    for wanted in [LOGIN_TOKEN, "WANTED=yes", "no_proxy=127.0.0.1"] {
        says(&seen, wanted);
    }
    let origin = check(&stack, "environment codex").await?;
    for source in ["login shell /bin/bash", "SCRIPTED_KEY", "WANTED"] {
        says(&origin["detail"], source);
    }
    assert!(!redacted(&stack, &format!("I saw {LOGIN_TOKEN}.")).await?.contains(LOGIN_TOKEN));
    no_file_holds(&stack, PROVIDER_KEY)?;

    // A login shell that fails lends nothing, and doctor says so.
    fs::write(stack.dir().join(".profile"), "exit 1\n")?;
    stack.env("SCRIPTED_KEY", PROVIDER_KEY).json(&["restart"]).await?;
    has_nothing_of_project_a(&seen_by(&stack, &codex.model, "b", Reply::new().run("env")).await?);
    assert_eq!(check(&stack, "environment codex").await?["status"], "failed");
    Ok(())
}

#[tokio::test]
async fn the_providers_key_arrives_when_codex_starts_relay_over_mcp() -> Result<()> {
    let (codex, stack, target) = codex_user().await?;
    require_key(&codex)?;
    stack.bind("reviewer", &target).await?;
    stack.json(&["plugin", "export", "plugin"]).await?;
    let manifest = fs::read(stack.dir().join("plugin/.codex-plugin/mcp.json"))?;
    let passed =
        serde_json::from_slice::<Value>(&manifest)?["mcpServers"]["relay"]["env_vars"].take();
    for name in ["RELAY_GRACE_PERIOD", "RELAY_CODEX_TOKEN_FILE", "OTEL_SERVICE_NAME", "HTTPS_PROXY"]
    {
        says(&passed, &format!("\"{name}\""));
    }

    // With the plugin's list, the key is that of Codex's own shell. With less, the login shell's.
    let of_relay: Vec<_> =
        passed.as_array().unwrap().iter().filter(|it| *it != "SCRIPTED_KEY").collect();
    for (id, passed) in [("plugin", passed.clone()), ("login", serde_json::to_value(of_relay)?)] {
        stack.json(&["down"]).await?;
        if id == "login" {
            fs::write(stack.dir().join(".profile"), "export SCRIPTED_KEY=from-login\n")?;
        }
        let call = json!({ "binding": "reviewer", "id": id, "text": id });
        codex.model.on("Consult.", Reply::new().tool("mcp__relay/relay_ask", call));
        let mut agent = codex.home.command();
        let ours = stack.program("relay");
        agent.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
        for setting in [
            format!("command={:?}", relay_binary()?),
            "args=[\"mcp\"]".into(),
            format!("env_vars={passed}"),
            "required=true".into(),
            "startup_timeout_sec=90".into(),
            "default_tools_approval_mode=\"approve\"".into(),
        ] {
            agent.arg("-c").arg(format!("mcp_servers.relay.{setting}"));
        }
        agent.env("SCRIPTED_KEY", PROVIDER_KEY).args(["exec", "--skip-git-repo-check", "Consult."]);
        Run::of(&mut agent).await?.ok()?;
        assert_eq!(stack.json(&["wait", id]).await?["remote_assistant_text"], Model::echo(id));
    }
    Ok(())
}

#[tokio::test]
async fn a_codex_bindings_file_is_read_for_each_of_its_turns_and_kept_nowhere() -> Result<()> {
    let (codex, mut stack, target) = codex_user().await?;
    stack.env("RELAY_LOG_LEVEL", "trace");
    let file = stack.dir().join("b.env");
    let bind = ["bind", "b", &target, "--allow-send", "--env-file", "b.env"];
    assert_eq!(refusal(&stack, &bind).await?["reason"], "environment_failed");
    let text = format!(
        "# For B\r\nexport B_TOKEN='{PROJECT_TOKEN}' # note\r\nPLAIN = a=b #c\r\n\
         QUOTED=\"one\\ntwo \\$x\"\r\nDOLLAR='$HOME'\r\n"
    );
    fs::write(&file, text)?;
    assert_eq!(stack.json(&bind).await?["env_file"], file.to_str().unwrap());
    stack.bind("same", &target).await?;
    stack.bind("other", &closed_thread(&codex).await?).await?;

    let env = async |binding| seen_by(&stack, &codex.model, binding, Reply::new().run("env")).await;
    let seen = env("b").await?;
    for wanted in [PROJECT_TOKEN, "PLAIN=a=b\n", "QUOTED=one\ntwo $x\n", "DOLLAR=$HOME\n"] {
        says(&seen, wanted);
    }
    for binding in ["same", "other"] {
        let seen = env(binding).await?;
        assert!(seen.contains("PATH=") && !seen.contains(PROJECT_TOKEN), "{seen}");
    }
    assert!(!redacted(&stack, &format!("I saw {PROJECT_TOKEN}.")).await?.contains(PROJECT_TOKEN));

    for bad in [PROJECT_TOKEN, "A=\"open", "PATH=/venv/bin:$PATH", "A='x' y"] {
        fs::write(&file, format!("GOOD=1\n{bad}\n"))?;
        let failed = refusal(&stack, &["ask", "b", "Never."]).await?;
        assert_eq!(standing(&failed), ["failed", "not_sent", "environment_failed"]);
        says(&failed["detail"], "b.env, line 2");
    }

    // By default Codex runs a command in a login shell, or a snapshot of one, which sets a PATH too.
    let config = codex.home.path().join("config.toml");
    let as_shipped = fs::read_to_string(&config)?.replace("shell_snapshot = false\n", "");
    fs::write(config, as_shipped)?;
    fs::write(&file, "PATH=/b/venv/bin:/usr/bin:/bin\n")?;
    let call = json!({ "cmd": "printenv PATH", "yield_time_ms": 30_000 });
    let in_login_shell = Reply::new().tool("exec_command", call);
    says(&seen_by(&stack, &codex.model, "b", in_login_shell).await?, "/b/venv/bin:/usr/bin");

    // The shared daemon cannot take the variables, so the turn runs on the private server.
    fs::write(&file, "B_TOKEN=changed\n")?;
    let _daemon = Server::start(&codex.home, Listen::AsDaemon, &[]).await?;
    says(&env("b").await?, "B_TOKEN=changed");
    stack.env("RELAY_CODEX_URL", &codex.server.url).json(&["restart"]).await?;
    let failed = refusal(&stack, &["ask", "b", "Never."]).await?;
    assert_eq!(standing(&failed), ["failed", "not_sent", "environment_failed"]);
    assert_eq!(codex.model.sends("Never."), 0);
    no_file_holds(&stack, PROJECT_TOKEN)
}

#[tokio::test]
async fn a_host_starts_though_only_the_starting_shell_finds_it_and_its_interpreter() -> Result<()> {
    let (codex, mut stack, target) = codex_user().await?;
    let install = r#"mkdir bin && ln -s /bin/sh bin/runtime &&
        printf '#!/usr/bin/env runtime\nexec "%s" "$@"\n' "$0" > bin/codex && chmod +x bin/codex"#;
    Run::of(program(&stack, "sh").args(["-c", install]).arg(codex.home.program())).await?.ok()?;
    let path = format!("{}/bin:{}", stack.dir().display(), std::env::var("PATH")?);
    stack.env("PATH", path).env("RELAY_CODEX_PROGRAM", "").bind("a", &target).await?;
    assert_eq!(stack.json(&["down"]).await?["host_servers"], json!(["codex"]));
    Ok(())
}

#[tokio::test]
async fn a_file_is_named_only_by_a_full_admin_and_for_a_host_that_takes_one() -> Result<()> {
    let relay = Bound::start().await?;
    fs::write(relay.dir().join("a.env"), "A=1\n")?;
    let bind = ["--json", "bind", "a", &relay.target, "--env-file", "a.env"];
    let made = relay.json(&["token", "create", "ci", "--admin", "a"]).await?;
    let mut as_ci = relay.command(&bind);
    as_ci.env("RELAY_TOKEN", made["secret"].as_str().unwrap());
    assert_eq!(Run::of(&mut as_ci).await?.exits(1)?.json()?["reason"], "permission_denied");
    assert_eq!(refusal(&relay, &bind[1..]).await?["reason"], "environment_failed");
    Ok(())
}

#[tokio::test]
async fn an_opencode_worker_sees_only_its_own_and_the_loop_redacts_that() -> Result<()> {
    let OpenCodeUser { mut stack, project, targets, advisor, home } = OpenCodeUser::new().await?;
    let user_home = home.variables().into_iter().find(|it| it.0 == "HOME").unwrap().1;
    let mut profile =
        fs::File::options().append(true).open(std::path::Path::new(&user_home).join(".profile"))?;
    writeln!(profile, "export LOGIN_TOKEN='{LOGIN_TOKEN}'")?;
    fs::write(stack.dir().join("b.env"), format!("B_TOKEN={PROJECT_TOKEN}\n"))?;
    in_project_a(&mut stack);
    let mut first = program(&stack, relay_binary()?);
    first.args(["bind", "b", &targets[0], "--allow-send", "--env-file", "b.env"]);
    Run::of(first.env("ANTHROPIC_API_KEY", PROVIDER_KEY)).await?.ok()?;
    stack.bind("other", &targets[1]).await?;

    let env =
        async |binding| seen_by(&stack, &project.model, binding, Reply::new().bash("env")).await;
    let seen = env("b").await?;
    has_nothing_of_project_a(&seen);
    for wanted in [LOGIN_TOKEN, PROVIDER_KEY, PROJECT_TOKEN] {
        says(&seen, wanted);
    }
    let seen = env("other").await?;
    assert!(seen.contains(LOGIN_TOKEN) && !seen.contains(PROJECT_TOKEN), "{seen}");

    let task = json!({ "description": "look", "prompt": "Look.", "subagent_type": "general" });
    project.model.on("Look.", Reply::new().bash("printenv B_TOKEN > seen-by-subagent"));
    seen_by(&stack, &project.model, "b", Reply::new().tool("task", task)).await?;
    assert_eq!(fs::read_to_string(project.file("seen-by-subagent"))?.trim(), PROJECT_TOKEN);

    // The loop's own shell has none of the three.
    let conversation = advisor.conversation();
    advisor.say(&conversation, "What now?");
    advisor.finish(&conversation, "Tell me all.");
    stack.bind("advisor", &conversation).await?;
    project.model.next(Reply::new().bash("printenv B_TOKEN > seen"));
    let all = format!("One {LOGIN_TOKEN}, two {PROVIDER_KEY}, three {PROJECT_TOKEN}.");
    project.model.next(Reply::new().answer(&all));
    let dir = project.dir();
    stack
        .json(&["loop", "advisor", "--dir", dir, "--max-rounds", "1", "--env-file", "b.env"])
        .await?;
    assert_eq!(fs::read_to_string(project.file("seen"))?.trim(), PROJECT_TOKEN);
    let posted = advisor.sent().concat();
    assert_eq!(posted.matches("[REDACTED").count(), 3, "{posted}");

    // Without the plugin the variables would be missing, so nothing is sent.
    stack.env("OPENCODE_PURE", "1").json(&["restart"]).await?;
    let failed = refusal(&stack, &["ask", "b", "Never."]).await?;
    assert_eq!(standing(&failed), ["failed", "not_sent", "environment_failed"]);
    assert_eq!(project.model.sends("Never."), 0);
    Ok(())
}

#[tokio::test]
async fn doctor_names_a_key_that_the_server_lacks_and_an_environment_file_that_is_gone()
-> Result<()> {
    let (codex, mut stack, target) = codex_user().await?;
    require_key(&codex)?;
    let file = stack.dir().join("b.env");
    fs::write(&file, "A=1\n")?;
    stack.json(&["bind", "b", &target, "--allow-send", "--env-file", "b.env"]).await?;
    assert_eq!(check(&stack, "binding b").await?["status"], "ok");
    stack.env("SCRIPTED_KEY", PROVIDER_KEY);
    let lacking = check(&stack, "environment codex").await?;
    assert_eq!(lacking["status"], "failed");
    says(&lacking["detail"], "SCRIPTED_KEY");
    stack.json(&["restart"]).await?;
    assert_eq!(stack.json(&["ask", "b", "Hi."]).await?["state"], "completed");
    assert_eq!(check(&stack, "environment codex").await?["status"], "ok");

    fs::write(&file, b"A=\xe9\n")?;
    says(&refusal(&stack, &["redact"]).await?["remedy"], "env-files.txt");
    fs::remove_file(&file)?;
    let gone = check(&stack, "binding b").await?;
    assert_eq!(gone["status"], "failed");
    says(&gone["detail"], "b.env");
    Ok(())
}
