//! The top page of `relay --help`: the commands in groups, the everyday ones first.

use clap::builder::{StyledStr, Styles};

const GROUPS: [(&str, &str); 6] = [
    ("Every day", "bind ask wait tail list show read attach"),
    ("Watch over a conversation", "steer checkpoints loop cancel inspect adopt"),
    ("Context and agents", "pack console redact mcp plugin browser"),
    ("Proof", "verify evidence"),
    ("Set up and repair", "doctor bindings unbind lock token completions"),
    ("Run Relay", "status up down restart serve health backup restore prune store"),
];

const EXAMPLES: &str = r#"  relay bind reviewer codex:<thread id> --allow-send
  git diff | relay ask reviewer "Is this safe to merge?"
  relay ask reviewer "Where is the race?" --file 'src/**/*.rs'
  relay list --search race"#;

/// `commands` has every command, with its one line of help.
pub fn template(commands: &clap::Command) -> StyledStr {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    page += &format!("{header}Examples:{header:#}\n{EXAMPLES}\n\n");
    for (heading, names) in GROUPS {
        page += &format!("{header}{heading}:{header:#}\n");
        for command in names.split(' ').filter_map(|name| commands.find_subcommand(name)) {
            let (name, about) =
                (command.get_name(), command.get_about().cloned().unwrap_or_default());
            page += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
        page.push('\n');
    }
    page += &format!("{header}Options:{header:#}\n{{options}}\n\n");
    (page + "`relay COMMAND --help` explains a command and its flags.").into()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let program = crate::Cli::command();
        let shown = program.get_subcommands().filter(|command| !command.is_hide_set());
        let mut shown: Vec<_> = shown.map(clap::Command::get_name).collect();
        let mut grouped: Vec<_> = super::GROUPS.iter().flat_map(|it| it.1.split(' ')).collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
    }
}
