//! Files that are not text are refused by every reader, with the way to save them.

use std::{fs, os::unix::fs::symlink, process::Command};

use anyhow::Result;
use relay_tests::{Run, Stack, says};

use crate::{redact, utf16};

#[track_caller]
fn assert_refused(run: &Run, words: &str) {
    assert_eq!((run.code, run.stdout.as_str()), (1, ""), "{run:?}");
    says(&run.stderr, words);
}

#[tokio::test]
async fn utf16_without_a_mark_is_refused_wherever_a_file_is_read() -> Result<()> {
    let stack = Stack::new()?;
    let unmarked = |text: &str| utf16(text)[2..].to_vec();
    let russian = "Подключение к базе данных не работает, проверьте настройки. TOKEN=Hn4wRz82";
    let mut runs = vec![redact(&stack, &[], unmarked(russian)).await?];

    fs::write(stack.dir().join("chat.json"), unmarked(r#"[{"role":"user","text":"Hi"}]"#))?;
    runs.push(stack.relay(&["pack", "import", "chat.json"]).await?);
    runs.push(stack.relay(&["pack", "validate", "chat.json"]).await?);

    fs::write(stack.dir().join(".env"), unmarked("TOKEN=walrus"))?;
    runs.push(redact(&stack, &[], "walrus").await?);
    fs::remove_file(stack.dir().join(".env"))?;

    fs::create_dir(stack.home())?;
    fs::write(stack.home().join("relay.toml"), unmarked("redact_patterns = ['walrus']"))?;
    runs.push(redact(&stack, &[], "walrus").await?);

    for run in runs {
        assert_refused(&run, "holds a NUL");
        says(&run.stderr, "Save it as UTF-8");
    }
    Ok(())
}

#[tokio::test]
async fn a_dotenv_file_that_cannot_be_read_is_never_passed_over() -> Result<()> {
    let stack = Stack::new()?;
    let dotenv = stack.dir().join(".env");
    fs::write(&dotenv, ["PASSWORD=größe\n# caf".as_bytes(), b"\xe9"].concat())?;
    assert_refused(&redact(&stack, &[], "größe").await?, ".env is not UTF-8: line 2");

    fs::remove_file(&dotenv)?;
    symlink("unmounted/secrets", &dotenv)?;
    assert_refused(&redact(&stack, &[], "größe").await?, "cannot read ./.env");

    fs::remove_file(&dotenv)?;
    assert!(Command::new("mkfifo").arg(&dotenv).status()?.success());
    assert_refused(&redact(&stack, &[], "größe").await?, ".env is a pipe");

    // A folder of that name is a virtual environment.
    fs::remove_file(&dotenv)?;
    fs::create_dir(&dotenv)?;
    assert_eq!(redact(&stack, &[], "größe").await?.ok()?.stdout, "größe");
    Ok(())
}
