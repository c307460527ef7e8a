//! `relay ask --attach`

use std::fs;

use anyhow::Result;
use relay_tests::{Bound, daily::png, says};

use crate::{printed, refused};

#[tokio::test]
async fn a_dry_run_judges_a_file_as_the_real_command_does() -> Result<()> {
    let relay =
        Bound::start_with("test", |_, host| host.route.attachment_types = vec!["image/png".into()])
            .await?;
    let picture = png(8, 8)?;
    for (name, content) in
        [("shot.jpg", &*picture), ("cut.png", &picture[..40]), ("a.pdf", b"%PDF")]
    {
        fs::write(relay.dir().join(name), content)?;
    }
    fs::File::create(relay.dir().join("large"))?.set_len(21 << 20)?;
    for (name, reason) in [
        ("cut.png", "bad_attachment"),
        ("a.pdf", "unsupported_attachment"),
        ("large", "request_too_large"),
        ("absent.png", "unreadable_file"),
        (".", "unreadable_file"),
    ] {
        for last in ["--dry-run", "--no-wait"] {
            refused(&relay, &["ask", "a", "Look.", "--attach", name, last], 1, reason).await?;
        }
    }
    says(
        &refused(&relay, &["ask", "a", "Look.", "--file", "shot.jpg"], 1, "request_not_utf8")
            .await?,
        "--attach",
    );
    let ask = ["ask", "a", "Look.", "--attach", "shot.jpg", "--dry-run"];
    says(&printed(&relay, &ask).await?, "Attached shot.jpg: image/png");
    assert!(relay.host.sent().is_empty());
    printed(&relay, &ask[..5]).await?;
    says(&printed(&relay, &["show"]).await?, "bytes, the host stores it unchanged");
    Ok(())
}

#[tokio::test]
async fn an_attached_text_with_a_credential_goes_only_redacted_or_allowed() -> Result<()> {
    let relay = Bound::start().await?;
    let secret = "DB_PASSWORD=Zq8vN2kLp4xW7rT1\n";
    fs::write(relay.dir().join("notes.txt"), secret)?;
    let ask = ["ask", "a", "Look.", "--attach", "notes.txt"];
    says(&refused(&relay, &ask, 1, "likely_secret").await?["detail"], "notes.txt, line 1");
    for (flag, has_it) in [("--redact", false), ("--allow-secrets", true)] {
        printed(&relay, &[&ask[..], &[flag]].concat()).await?;
        let sent = relay.host.sends().pop().unwrap().attachments.remove(0).content;
        assert_eq!(String::from_utf8(sent)?.contains("Zq8vN2kLp4xW7rT1"), has_it);
    }
    Ok(())
}

#[tokio::test]
async fn a_secret_in_a_text_that_cannot_be_decoded_still_stops_the_send() -> Result<()> {
    let relay = Bound::start().await?;
    for flaw in [b"\0", b"\xe9"] {
        let log = [&flaw[..], b"\nDB_PASSWORD=Xk29fjq8Lm2Vd41\n"].concat();
        std::fs::write(relay.dir().join("run.log"), log)?;
        let ask = ["ask", "a", "Why?", "--attach", "run.log", "--redact"];
        refused(&relay, &ask[..5], 1, "likely_secret").await?;
        refused(&relay, &ask, 1, "not_text").await?;
    }
    assert!(relay.host.sent().is_empty());
    Ok(())
}
