//! A prune on the stack that started itself, whose private servers keep their files in the home too.

use anyhow::Result;
use relay_tests::{
    Stack, assert_gone, files_holding,
    model::{Model, Reply},
};

use super::{OpenCodeUser, codex_user};

async fn nothing_stays(stack: &Stack, model: &Model, target: &str) -> Result<()> {
    stack.bind("a", target).await?;
    model.on("walrus request", Reply::new().answer("walrus reply"));
    let asked = stack.json(&["ask", "a", "walrus request"]).await?;
    assert_eq!(asked["remote_assistant_text"], "walrus reply");
    assert!(!files_holding(&stack.home(), "walrus")?.is_empty());
    assert_eq!(stack.json(&["prune", "--older-than", "0s"]).await?["pruned"], 1);
    assert_gone(&stack.home(), "walrus");
    Ok(())
}

#[tokio::test]
async fn no_file_holds_a_pruned_codex_exchange() -> Result<()> {
    let (codex, stack, target) = codex_user().await?;
    nothing_stays(&stack, &codex.model, &target).await
}

#[tokio::test]
async fn no_file_holds_a_pruned_opencode_exchange() -> Result<()> {
    let user = OpenCodeUser::new().await?;
    nothing_stays(&user.stack, &user.project.model, &user.targets[0]).await
}
