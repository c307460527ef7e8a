//! Bindings, and reading their conversations.

use relay_proto::v1::*;
use relay_rules::{
    Binding, Boundary, Caller, Grants, HostOptions, Label, Mode, Observation, Readiness, Reason,
    Right, Target, Window, check_name, route,
};

use super::{Rpc, fields};
use crate::{
    carriers::Subject,
    cluster::Hint,
    now, present,
    refusal::{Result, invalid},
};

const EVIDENCE_BYTES: usize = 4 << 10;
const PATH_BYTES: usize = 4 << 10;
const DEFAULT_TURNS: u32 = 20;
const MOST_TURNS: u32 = 10_000;

impl Rpc {
    pub async fn create_binding(
        &self,
        request: CreateBindingRequest,
    ) -> Result<CreateBindingResponse> {
        let (core, name) = (&self.core, request.name);
        check_name("name", &name)?;
        self.caller.require(Right::Admin, &name)?;
        let target = core.carriers.resolve(&request.target).await?;
        let mode = fields::choice("mode", request.mode, present::mode)?;
        if request.evidence.len() > EVIDENCE_BYTES {
            return Err(invalid(format!("evidence is over its limit of {EVIDENCE_BYTES} bytes")));
        }
        if !request.allow_send && !request.send_carriers.is_empty() {
            return Err(invalid("send_carriers needs allow_send"));
        }
        let send =
            request.allow_send.then(|| self.carrier_set(request.send_carriers)).transpose()?;
        let grants = Grants { read: self.carrier_set(request.read_carriers)?, send };

        let existing = core.store.binding(&name).await?;
        match &existing {
            // The right on one name must not be a way to any conversation.
            None => self.require_root()?,
            Some(old) if old.target != target => {
                let detail = format!("{name} is bound to {}", old.target);
                return Err(Reason::BindingConflict.because(detail).into());
            }
            Some(_) => {}
        }
        let env_file = Some(request.env_file).filter(|path| !path.is_empty());
        if let Some(path) = &env_file
            && existing.as_ref().is_none_or(|old| old.env_file != env_file)
        {
            // Nor may it be a way to any file on the carrier's machine.
            self.require_root()?;
            self.check_env_file(path, &target).await?;
        }
        let (mut options, mut label): (HostOptions, Label) =
            existing.clone().map(|old| (old.options, old.label)).unwrap_or_default();
        if !request.options.is_empty() && request.options != options.given {
            // An option may widen what a turn can do on that machine.
            self.require_root()?;
            core.carriers.check_options(&target, &request.options).await?;
        }
        options.given = request.options;

        let kept = existing.as_ref().map(|old| &old.readiness).filter(|old| {
            mode.is_none_or(|mode| old.mode_stated && mode == old.mode)
                && (request.evidence.is_empty() || request.evidence == old.stated)
        });
        let subject =
            Subject { target: target.clone(), options: options.merged(), is_being_bound: true };
        let looked = self.look(&subject, &grants, mode, request.evidence).await;
        let (readiness, seen) = match (looked, kept) {
            (Ok((fresh, seen)), Some(old)) if fresh.mode == old.mode => (old.clone(), seen),
            (Ok(fresh), _) => fresh,
            // A grant can be withdrawn, and a call repeated, while the host is away.
            (Err(refusal), Some(old)) => {
                let host_warning = format!("the conversation cannot be used just now: {refusal}");
                (old.clone(), Observation { host_warning, ..Observation::default() })
            }
            (Err(refusal), None) => return Err(refusal),
        };
        // What this read could not tell stays as it was.
        let Observation { host_warning, label: shown, pinned_options, .. } = seen;
        options.pinned.extend(pinned_options);
        if shown != Label::default() {
            label = shown;
        }
        let binding = Binding { name, target, grants, readiness, env_file, options, label };
        if existing.as_ref() != Some(&binding) {
            core.store.put_binding(binding.clone()).await?;
            core.hint(|| Hint::Binding(binding.name.clone()));
        }
        Ok(CreateBindingResponse { binding: Some(present::binding(binding)), host_warning })
    }

    /// Whether the target is ready, with the read that shows it.
    async fn look(
        &self,
        subject: &Subject,
        grants: &Grants,
        mode: Option<Mode>,
        stated: String,
    ) -> Result<(Readiness, Observation)> {
        let (carrier, seen) =
            self.core.carriers.read(subject, &grants.read, &Window::LastTurns(1)).await?;
        match seen.stop() {
            Some(stop) => Err(stop.clone().into()),
            None => Ok((Readiness::judge(mode, stated, carrier, &seen, now())?, seen)),
        }
    }

    /// The file itself is on the carrier's machine, and is first read for a turn.
    async fn check_env_file(&self, path: &str, target: &Target) -> Result<()> {
        if !path.starts_with('/') || path.contains(char::is_control) || path.len() > PATH_BYTES {
            let rule = format!("an absolute path of up to {PATH_BYTES} bytes, on one line");
            return Err(invalid(format!("env_file must be {rule}")));
        }
        let carriers = &self.core.carriers;
        let routes = carriers.routes_after_asking(target).await;
        let mut named = routes.iter().filter_map(|route| carriers.get(&route.carrier));
        if !routes.is_empty() && !named.any(|it| it.takes_env_file(target)) {
            let detail = format!("no carrier gives an environment to {}: targets", target.kind());
            return Err(Reason::EnvironmentFailed.because(detail).into());
        }
        Ok(())
    }

    fn carrier_set(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        self.core.carriers.check_names(&names)?;
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub async fn get_binding(&self, request: GetBindingRequest) -> Result<GetBindingResponse> {
        let binding = self.core.binding(&self.caller, Right::Read, &request.name).await?;
        Ok(GetBindingResponse { binding: Some(present::binding(binding)) })
    }

    pub async fn list_bindings(
        &self,
        request: ListBindingsRequest,
    ) -> Result<ListBindingsResponse> {
        let (store, size) = (&self.core.store, fields::page_size(request.page_size));
        let mut bindings = Vec::new();
        if self.caller.may(Right::Read, Caller::EVERY_BINDING) {
            bindings = store.bindings(&request.page_token, size + 1).await?;
        } else {
            for name in self.caller.rights.keys().filter(|name| **name > request.page_token) {
                bindings.extend(store.binding(name).await?);
            }
        }
        let next_page_token = fields::cut_page(&mut bindings, size, |binding| &binding.name);
        let bindings = bindings.into_iter().map(present::binding).collect();
        Ok(ListBindingsResponse { bindings, next_page_token })
    }

    pub async fn delete_binding(
        &self,
        request: DeleteBindingRequest,
    ) -> Result<DeleteBindingResponse> {
        let Binding { name, label, .. } =
            self.core.binding(&self.caller, Right::Admin, &request.name).await?;
        self.detached(|core| async move {
            core.unbind(&name).await?;
            if label == Label::default() {
                return Ok(());
            }
            core.store.erase_unbound().await.map_err(|cause| {
                let detail =
                    format!("{name} is unbound, but its title is still on the disk, as {cause}");
                Reason::NotErased.because(detail).into()
            })
        })
        .await?;
        Ok(DeleteBindingResponse {})
    }

    pub async fn read_conversation(
        &self,
        request: ReadConversationRequest,
    ) -> Result<ReadConversationResponse> {
        let binding = self.core.binding(&self.caller, Right::Read, &request.binding).await?;
        self.core.carriers.check_names(&request.via)?;
        let window = match request.last_turns {
            _ if !request.after_message_id.is_empty() => {
                Window::From(Boundary::After(request.after_message_id))
            }
            0 => Window::LastTurns(DEFAULT_TURNS),
            turns @ ..=MOST_TURNS => Window::LastTurns(turns),
            _ => return Err(invalid(format!("last_turns is over its limit of {MOST_TURNS}"))),
        };
        let readers = route::readers(&binding, &request.via)?;
        let (carrier, mut seen) =
            self.core.carriers.read(&Subject::of(&binding), &readers, &window).await?;
        let obstacle = seen.obstacle.take().map(|cause| (cause.reason.code().into(), cause.detail));
        let (reason, detail) = obstacle.unwrap_or_default();
        let is_admin = self.caller.may(Right::Admin, &binding.name);
        Ok(ReadConversationResponse {
            host_address: if is_admin { seen.host_address.clone() } else { String::new() },
            target: binding.target.to_string(),
            activity: present::activity(seen.activity),
            carrier,
            cut_off: seen.cut_off,
            reason,
            detail,
            host_warning: std::mem::take(&mut seen.host_warning),
            pending_prompt: std::mem::take(&mut seen.pending_prompt),
            messages: present::messages(seen),
        })
    }
}
