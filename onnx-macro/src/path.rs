//! Finds the file that a path literal means.

use std::env;
use std::path::{Path, PathBuf};

pub struct ModelPath {
    pub file: PathBuf,
    /// The environment variable that the literal starts with.
    pub variable: Option<String>,
}

impl ModelPath {
    pub fn resolve(literal: &str) -> Result<Self, String> {
        let (variable, expanded) = match literal.strip_prefix('$') {
            Some(rest) => {
                let (name, rest) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
                (Some(name.to_owned()), read(name)? + rest)
            }
            None => (None, literal.to_owned()),
        };
        let is_relative = Path::new(&expanded).is_relative();
        let file = if is_relative {
            Path::new(&read("CARGO_MANIFEST_DIR")?).join(expanded)
        } else {
            expanded.into()
        };
        if !file.exists() {
            let hint = match variable {
                _ if is_relative => {
                    "; a relative path starts at the folder of the crate's Cargo.toml".to_owned()
                }
                Some(_) => format!(" as {file:?}"),
                None => String::new(),
            };
            return Err(format!("there is no such file{hint}"));
        }
        Ok(Self { file, variable })
    }
}

fn read(name: &str) -> Result<String, String> {
    let cure = if name == "OUT_DIR" {
        "Cargo sets it only for a crate with a build script"
    } else {
        "set it for the build"
    };
    env::var(name).map_err(|cause| format!("cannot read ${name}: {cause}; {cure}"))
}
