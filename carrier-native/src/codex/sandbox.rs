//! Keeping a thread's sandbox across a load. Left to itself, Codex gives a workspace-write thread
//! the sandbox of the server that loads it, and records that as the thread's own from then on.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use relay_proto::carrier::{Obstacle, ObstacleCode};
use serde_json::{Value, json};

use super::rollout::{Record, Rollout};

/// What each thread had before a load of ours changed it, and with it Codex's own record.
pub type Displaced = Arc<Mutex<HashMap<String, Sandbox>>>;

/// What a thread's commands may do.
#[derive(Clone, Debug, PartialEq)]
pub enum Sandbox {
    /// A named profile, which Codex restores by its name.
    Profile(String),
    FullAccess,
    ReadOnly {
        network: bool,
    },
    WorkspaceWrite {
        /// Besides the thread's own folder.
        roots: BTreeSet<String>,
        network: bool,
        slash_tmp: bool,
        tmpdir: bool,
    },
}

impl Sandbox {
    /// The sandbox that the thread last had.
    pub async fn recorded(rollout: Option<Rollout>) -> Result<Self, Obstacle> {
        let judge = |record: Option<Record>| {
            let Record { kind, mut payload } = record?;
            match (kind.as_str(), payload["type"].as_str()) {
                ("turn_context", _) => Some(payload),
                (_, Some("thread_settings_applied")) => Some(payload["thread_settings"].take()),
                _ => None,
            }
        };
        let unknown = || mismatch("its record in Codex's files cannot be read");
        let newest = rollout.ok_or_else(unknown)?.since(judge, |_| true).await;
        let settings = newest.unwrap_or_default().pop().ok_or_else(unknown)?;
        Self::from_settings(&settings).ok_or_else(|| mismatch("Codex cannot restore its kind"))
    }

    /// Adds to the parameters of `thread/resume` what it takes to get this sandbox back.
    pub fn restore(&self, resume: &mut Value) {
        if let Self::WorkspaceWrite { roots, network, slash_tmp, tmpdir } = self {
            resume["sandbox"] = "workspace-write".into();
            resume["config"] = json!({
                "sandbox_workspace_write.writable_roots": roots,
                "sandbox_workspace_write.network_access": network,
                "sandbox_workspace_write.exclude_slash_tmp": !slash_tmp,
                "sandbox_workspace_write.exclude_tmpdir_env_var": !tmpdir,
            });
        }
    }

    /// Checks the answer to `thread/resume`.
    pub fn confirm(&self, resumed: &Value) -> Result<(), Obstacle> {
        let loaded = match self {
            Self::Profile(_) => profile(&resumed["activePermissionProfile"]),
            _ => Self::from_policy(&resumed["sandbox"], &resumed["cwd"]),
        };
        if loaded.as_ref() == Some(self) {
            return Ok(());
        }
        let detail = format!(
            "the thread had the sandbox {self:?}, and Codex loaded it with {}. Set it back in Codex, \
             or accept the change by restarting Relay",
            resumed["sandbox"]
        );
        Err(Obstacle::new(ObstacleCode::SandboxMismatch, detail))
    }

    fn from_settings(settings: &Value) -> Option<Self> {
        if let Some(profile) = profile(&settings["active_permission_profile"]) {
            return Some(profile);
        }
        let permissions = &settings["permission_profile"];
        match permissions["type"].as_str() {
            Some("disabled") => Some(Self::FullAccess),
            Some("managed") => Self::from_entries(permissions, &settings["cwd"]),
            Some(_) => None,
            // Older versions of Codex recorded only this.
            None => Self::from_policy(&settings["sandbox_policy"], &settings["cwd"]),
        }
    }

    fn from_entries(permissions: &Value, cwd: &Value) -> Option<Self> {
        let network = permissions["network"] == "enabled";
        let entries = permissions["file_system"]["entries"].as_array()?;
        let writable = entries.iter().filter(|entry| entry["access"] == "write");
        let (mut roots, mut own_folder, mut slash_tmp, mut tmpdir) =
            (BTreeSet::new(), false, false, false);
        for place in writable.map(|entry| &entry["path"]) {
            match place["value"]["kind"].as_str() {
                Some("slash_tmp") => slash_tmp = true,
                Some("tmpdir") => tmpdir = true,
                Some("project_roots") if place["value"]["subpath"].is_null() => own_folder = true,
                Some(_) => return None,
                None if place["path"] == *cwd => own_folder = true,
                None => drop(roots.insert(place["path"].as_str()?.to_owned())),
            }
        }
        if own_folder {
            return Some(Self::WorkspaceWrite { roots, network, slash_tmp, tmpdir });
        }
        (roots.is_empty() && !slash_tmp && !tmpdir).then_some(Self::ReadOnly { network })
    }

    /// Reads a policy as the protocol spells it or as the rollout does.
    fn from_policy(policy: &Value, cwd: &Value) -> Option<Self> {
        let field = |camel, snake| policy.get(camel).unwrap_or(&policy[snake]);
        let network = field("networkAccess", "network_access") == true;
        match policy["type"].as_str()? {
            "dangerFullAccess" | "danger-full-access" => Some(Self::FullAccess),
            "readOnly" | "read-only" => Some(Self::ReadOnly { network }),
            "workspaceWrite" | "workspace-write" => {
                let roots =
                    field("writableRoots", "writable_roots").as_array().into_iter().flatten();
                let roots = roots.filter(|root| *root != cwd).filter_map(Value::as_str);
                Some(Self::WorkspaceWrite {
                    roots: roots.map(String::from).collect(),
                    network,
                    slash_tmp: field("excludeSlashTmp", "exclude_slash_tmp") != true,
                    tmpdir: field("excludeTmpdirEnvVar", "exclude_tmpdir_env_var") != true,
                })
            }
            _ => None,
        }
    }
}

fn profile(active: &Value) -> Option<Sandbox> {
    active["id"].as_str().map(|name| Sandbox::Profile(name.into()))
}

fn mismatch(why: &str) -> Obstacle {
    let detail = format!(
        "loading the thread could change its sandbox: {why}. Open it in Codex with the sandbox \
             that you want, and Relay will use it as it is"
    );
    Obstacle::new(ObstacleCode::SandboxMismatch, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_that_differs_in_any_way_is_refused() {
        let old =
            json!({"type": "workspace-write", "writable_roots": ["/a"], "exclude_slash_tmp": true});
        let sandbox = Sandbox::from_settings(&json!({"cwd": "/w", "sandbox_policy": old})).unwrap();
        let same =
            json!({"type": "workspaceWrite", "writableRoots": ["/a"], "excludeSlashTmp": true});
        assert_eq!(sandbox.confirm(&json!({"cwd": "/w", "sandbox": same})), Ok(()));

        for (field, value) in [
            ("type", json!("dangerFullAccess")),
            ("type", json!("readOnly")),
            ("writableRoots", json!([])),
            ("writableRoots", json!(["/a", "/b"])),
            ("networkAccess", json!(true)),
            ("excludeSlashTmp", json!(false)),
            ("excludeTmpdirEnvVar", json!(true)),
        ] {
            let mut resumed = json!({"cwd": "/w", "sandbox": same});
            resumed["sandbox"][field] = value;
            assert!(sandbox.confirm(&resumed).is_err(), "{resumed}");
        }
    }
}
