//! What a run is for, and how it knows that it is done.

/// Without `until` and `check`, a run ends only at its cap.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Goal {
    /// Open the run by telling the advisor this job, and how the loop works
    #[arg(long, value_name = "TEXT", value_parser = some_text)]
    pub task: Option<String>,

    /// End when a line of the advisor's reply is exactly this
    #[arg(long, value_name = "TEXT", value_parser = one_line)]
    pub until: Option<String>,

    /// Run this shell command after each round: end if it passes, or else tell the advisor its output
    #[arg(long, value_name = "COMMAND", value_parser = some_text)]
    pub check: Option<String>,
}

/// Why a run is over, where nothing has gone wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    Until,
    CheckPassed,
    MaxRounds,
}

impl Goal {
    pub fn can_be_reached(&self) -> bool {
        self.until.is_some() || self.check.is_some()
    }

    pub fn is_declared_in(&self, reply: &str) -> bool {
        self.until.as_ref().is_some_and(|until| reply.lines().any(|line| line.trim_end() == until))
    }

    /// The message that opens the run, if there is a task.
    pub fn opening(&self) -> Option<String> {
        let mut parts = vec![
            "You are directing a coding agent. Each of your replies is given to it as its next \
             instruction, and its answer comes back to you as the next message. It sees nothing \
             else of this conversation."
                .to_owned(),
            format!("The job:\n\n{}", self.task.as_ref()?),
        ];
        parts.extend(self.check.iter().map(|check| {
            format!(
                "After each round this check is run, and you get its output for as long as it \
                 fails. The job is done when it passes: {check}"
            )
        }));
        parts.extend(self.until.iter().map(|until| {
            format!(
                "When the job is done, and not before, reply with a line that holds only the \
                 following, without any markup: {until}"
            )
        }));
        parts.push("Reply now with the first instruction.".to_owned());
        Some(parts.join("\n\n"))
    }
}

fn some_text(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.trim().to_owned()) }
}

fn one_line(text: &str) -> Result<String, &'static str> {
    let line = some_text(text)?;
    if line.contains(['\n', '\r']) { Err("it must be one line") } else { Ok(line) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_line_ends_the_run() {
        let goal = Goal { task: Some("Go.".into()), until: Some("DONE".into()), check: None };
        for (reply, ends) in [
            ("DONE", true),
            ("Well made.\r\nDONE  \r\nThanks.", true),
            ("Say DONE when it is.", false),
            ("NOT DONE", false),
            ("> DONE", false),
            ("done", false),
            (&goal.opening().unwrap(), false),
        ] {
            assert_eq!(goal.is_declared_in(reply), ends, "{reply}");
        }
    }
}
