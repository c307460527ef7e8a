//! Runs `docker-compose.yml` without an engine.
//!
//! Each container is a process with the file's own command, environment and health check. Only
//! places are translated: a network namespace is a loopback address, and a volume is a folder.
//! Under `cargo xtask images`, each runs inside its image, as the image's user.

use std::{
    collections::BTreeMap,
    env, fs,
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use relay_tests::{Process, Run, Stack, relay_binary, repository, tool, wait_for};
use rustix::process::Signal;
use serde_json::Value;

use super::image::{Container, terminate_command_of};
use crate::support::{program, text};

pub struct Project {
    /// What `docker compose config` makes of the file.
    pub config: Value,
    /// Added to every container's environment, as by an override file.
    pub extra: Vec<(&'static str, String)>,
    running: BTreeMap<String, Process>,
    /// Empty unless the images are under test.
    containers: BTreeMap<String, Container>,
    /// The machine that runs the containers.
    pub host: Stack,
}

impl Project {
    /// `variables` are what the user puts in `.env`.
    pub async fn read(profile: &str, variables: &[(&str, &str)]) -> Result<Self> {
        Self::read_with(None, profile, variables).await
    }

    pub async fn read_with(
        override_file: Option<&str>,
        profile: &str,
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        // The Compose files choose the store.
        let host = Stack::on_redb()?;
        let lines: String = variables.iter().map(|(name, it)| format!("{name}={it}\n")).collect();
        fs::write(host.dir().join(".env"), lines)?;
        let mut compose = program(&host, tool("docker-compose")?);
        compose.env_clear().arg("--file").arg(repository().join("docker-compose.yml"));
        if let Some(file) = override_file {
            compose.arg("--file").arg(repository().join(file));
        }
        compose.args(["--env-file", ".env", "--profile", profile, "config", "--format", "json"]);
        let run = Run::of(&mut compose).await?.ok()?;
        ensure!(run.stderr.is_empty(), "Compose objects: {}", run.stderr);
        let (config, mut containers) = (run.json()?, BTreeMap::new());
        for (name, service) in config["services"].as_object().into_iter().flatten() {
            if let Some(target) = service["build"]["target"].as_str() {
                containers.extend(Container::of(target)?.map(|it| (name.clone(), it)));
            }
        }
        Ok(Self { config, extra: Vec::new(), running: BTreeMap::new(), containers, host })
    }

    pub fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.config["services"].as_object().into_iter().flatten()
    }

    pub fn ip(&self, service: &str) -> Ipv4Addr {
        let shared = self.config["services"][service]["network_mode"].as_str();
        let service = shared.and_then(|mode| mode.strip_prefix("service:")).unwrap_or(service);
        let index = self.services().position(|(name, _)| name == service).expect("a service");
        let IpAddr::V4(base) = self.host.address(0).ip() else {
            unreachable!("a stack is on IPv4")
        };
        Ipv4Addr::from_bits(base.to_bits() & !0xff | (index as u32 + 1))
    }

    /// Where a published port leads.
    pub fn published(&self, port: u16) -> Result<String> {
        let port = port.to_string();
        let found = self.services().find_map(|(name, service)| {
            let mapping = list(&service["ports"]).find(|it| it["published"] == port)?;
            Some(format!("{}:{}", self.ip(name), mapping["target"]))
        });
        found.with_context(|| format!("port {port} is not published"))
    }

    /// A path inside a container.
    pub fn path(&self, service: &str, path: &str) -> Result<PathBuf> {
        let mut mounts = list(&self.config["services"][service]["volumes"]);
        let found = mounts.find_map(|mount| {
            let inside = std::path::Path::new(path).strip_prefix(mount["target"].as_str()?).ok()?;
            Some((self.host.dir().join("volumes").join(mount["source"].as_str()?), inside))
        });
        let (volume, inside) = found.with_context(|| format!("{path} is on no volume"))?;
        fs::create_dir_all(&volume)?;
        Ok(volume.join(inside))
    }

    /// `docker compose up --wait`, less Jaeger. Services that depend on none start together.
    pub async fn up(&mut self) -> Result<()> {
        for dependent in [false, true] {
            let wave = self.services().filter(|(_, service)| {
                service["build"].is_object() && service["depends_on"].is_object() == dependent
            });
            let wave: Vec<_> =
                wave.map(|(name, service)| (name.clone(), service.clone())).collect();
            for (name, service) in &wave {
                let mut command = self.command(name, &words(&service["command"])?)?;
                let log = self.host.dir().join(format!("{name}.log"));
                self.running.insert(name.clone(), Process::spawn(&mut command, &log)?);
            }
            for (name, service) in &wave {
                let test = words(&service["healthcheck"]["test"])?;
                ensure!(test[0] == "CMD", "the image's shell is not what is tested here");
                wait_for(&format!("{name} to be healthy"), async || {
                    self.running.get_mut(name).context("not started")?.check_alive()?;
                    Ok(self.exec(name, &test[1..]).await?.ok().ok())
                })
                .await?;
            }
        }
        Ok(())
    }

    /// `docker compose down`, which keeps the volumes.
    pub async fn down(&mut self) -> Result<()> {
        while let Some((name, mut process)) = self.running.pop_last() {
            match self.containers.is_empty() {
                true => process.signal(Signal::TERM)?,
                false => terminate_command_of(process.id())?,
            }
            ensure!(process.ended().await?.success(), "{name} did not stop in good order");
        }
        Ok(())
    }

    /// `docker compose exec`
    pub async fn exec(&self, service: &str, words: &[&str]) -> Result<Run> {
        Run::of(&mut self.command(service, words)?.into()).await
    }

    fn command(&self, service: &str, words: &[&str]) -> Result<Command> {
        let definition = &self.config["services"][service];
        let mut variables = Vec::new();
        for (name, value) in definition["environment"].as_object().into_iter().flatten() {
            variables.push((name.as_str(), self.translate(service, text(value)?)?));
        }
        variables.extend(self.extra.clone());
        let words = words.iter().map(|word| self.translate(service, word));
        self.run_with(service, &variables, &words.collect::<Result<Vec<_>>>()?)
    }

    /// A command in the service's container, with no variables but the image's and these.
    pub fn run_with(
        &self,
        service: &str,
        variables: &[(&str, String)],
        words: &[String],
    ) -> Result<Command> {
        if let Some(container) = self.containers.get(service) {
            let mut mounts = Vec::new();
            for mount in list(&self.config["services"][service]["volumes"]) {
                let inside = text(&mount["target"])?;
                mounts.push((self.path(service, inside)?, inside, mount["read_only"] == true));
            }
            return container.command(&mounts, variables, words);
        }
        let mut command = self.host.program(&words[0]);
        let programs = [relay_binary()?, tool("codex")?].map(|path| path.with_file_name(""));
        let system = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(programs.into_iter().chain(env::split_paths(&system)))?;
        command.env_clear().env("PATH", path).env("HOME", self.host.dir());
        command.args(&words[1..]).envs(variables.to_vec());
        Ok(command)
    }

    fn translate(&self, service: &str, value: &str) -> Result<String> {
        if value.starts_with('/') && self.containers.is_empty() {
            return Ok(self.path(service, value)?.display().to_string());
        }
        let own = format!("{}:", self.ip(service));
        let mut value = value.replace("127.0.0.1:", &own).replace("0.0.0.0:", &own);
        for (name, _) in self.services() {
            value = value.replace(&format!("//{name}:"), &format!("//{}:", self.ip(name)));
        }
        if value.contains("host.docker.internal") {
            let mut aliases = list(&self.config["services"][service]["extra_hosts"]);
            ensure!(aliases.any(|alias| alias == "host.docker.internal=host-gateway"));
        }
        Ok(value.replace("host.docker.internal", "127.0.0.1"))
    }
}

impl Drop for Project {
    /// A killed demo service would leave its Codex behind, and a killed `buildah` its command.
    fn drop(&mut self) {
        for (name, process) in &mut self.running {
            if (name == "demo" || self.containers.contains_key(name))
                && process.check_alive().is_ok()
                && process.signal(Signal::TERM).is_ok()
            {
                process.reap();
            }
        }
    }
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn words(value: &Value) -> Result<Vec<&str>> {
    list(value).map(text).collect()
}
