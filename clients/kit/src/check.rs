//! The findings of `relay doctor` and of commands like it.

use serde_json::{Map, Value, json};

use crate::{
    Failure, Outcome, Output, Reason,
    render::{columns, count, joined, word},
};

/// One finding.
pub struct Check {
    name: String,
    status: Status,
    detail: String,
    remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Ok,
    /// Not set up, which is no fault until a binding needs it.
    Unused,
    Failed,
}

impl Check {
    pub fn ok(name: impl ToString, detail: impl ToString) -> Self {
        let (name, detail) = (name.to_string(), detail.to_string());
        Self { name, status: Status::Ok, detail, remedy: String::new() }
    }

    pub fn unused(name: impl ToString, detail: impl ToString, how: impl ToString) -> Self {
        Self { status: Status::Unused, remedy: how.to_string(), ..Self::ok(name, detail) }
    }

    pub fn failed(name: impl ToString, detail: impl ToString, fix: impl ToString) -> Self {
        Self { status: Status::Failed, remedy: fix.to_string(), ..Self::ok(name, detail) }
    }

    /// Adds what is worth knowing although it is no fault. An empty `warning` adds nothing.
    pub fn with_warning(mut self, warning: &str) -> Self {
        if !warning.is_empty() {
            self.detail += &format!("; warning: {warning}");
        }
        self
    }

    pub fn of(name: impl ToString, failure: impl Into<Failure>) -> Self {
        let Failure { reason, detail, remedy, .. } = failure.into();
        Self::failed(name, format!("{detail} [{reason}]"), remedy)
    }

    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed
    }

    /// Prints a line for each, and fails if any of them did.
    pub fn report(checks: &[Self], out: &Output) -> Outcome {
        out.text(&lines(checks))?;
        let objects = checks.iter().map(|Check { name, status, detail, remedy }| {
            json!({ "name": name, "status": word(status), "detail": detail, "remedy": remedy })
        });
        let result = Map::from_iter([("checks".to_owned(), objects.collect::<Value>())]);
        match checks.iter().filter(|check| check.status == Status::Failed).count() {
            0 => out.result(result, String::new),
            n => {
                let detail = format!("{} failed", count(n as u64, "check"));
                let remedy = "Each one names its fix. Start with the first.";
                Err(Failure::new(Reason::ChecksFailed, detail, remedy).with_result(result))
            }
        }
    }
}

fn lines(checks: &[Check]) -> String {
    columns(checks.iter().map(|Check { name, status, detail, remedy }| {
        let mark = if *status == Status::Failed { "FAILED".to_owned() } else { word(status) };
        [format!("{mark:6}"), name.clone(), joined([detail, remedy], "\n")]
    }))
}
