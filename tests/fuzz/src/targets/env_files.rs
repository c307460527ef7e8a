//! A binding's environment file.

use std::{collections::BTreeMap, io::Write};

use anyhow::{Result, anyhow, ensure};
use relay_base::{env_file, text};
use relay_kit::Secrets;
use relay_redact::{KnownValues, Redactor};
use tempfile::NamedTempFile;

use crate::Target;

pub const ENV_FILES: Target =
    Target { name: "env-files", seeds: || Ok(SEEDS.map(Vec::from).into()), check };

const SEEDS: [&str; 4] = [
    "PASSWORD=otter-bridge # the old one\nexport API_TOKEN = 'heron $5 weir'\nEMPTY=\n",
    "# A comment\nDB_PASSWORD=\"one\\ntwo \\\"kingfisher\\\" 5$\" # more\r\nPORT=80",
    "\u{feff}SECRET='first reed\nsecond reed'\n\n\tURL=postgres://app:marmalade@db/app\n",
    "# OLD_TOKEN='gone'\nTOKEN=\"C:\\tools\"\n",
];

fn check(input: &[u8]) -> Result<bool> {
    let Some(variables) = read(input)? else { return Ok(false) };
    let quoted = variables.iter().map(|(name, value)| {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        format!("{name}=\"{value}\"\n")
    });
    let again = read(quoted.collect::<String>().as_bytes())?;
    ensure!(again.as_ref() == Some(&variables), "{variables:?} is written and read as {again:?}");

    // The redactor reads the file by itself, and must know each secret as the turn was given it.
    let mut secrets = Secrets::default();
    secrets.add_dotenv(&text::decode(input)?);
    let of_file = secrets.redactor().map_err(|failure| anyhow!("{failure:?}"))?;
    for (name, value) in &variables {
        ensure!(!name.contains(['=', '\0']) && !value.contains('\0'), "no process takes {name:?}");
        let mut known = KnownValues::default();
        known.add_variable(name, value);
        let found = of_file.find(value);
        for secret in Redactor::new(&known, &[])?.find(value) {
            let (start, end) = (secret.span.start, secret.span.end);
            let is_found = found.iter().any(|it| it.span.start <= start && end <= it.span.end);
            ensure!(is_found, "{name} is given {value:?}, which would not be redacted");
        }
    }
    Ok(!variables.is_empty())
}

fn read(input: &[u8]) -> Result<Option<BTreeMap<String, String>>> {
    let mut file = NamedTempFile::new()?;
    file.write_all(input)?;
    Ok(env_file::read(file.path()).ok())
}
