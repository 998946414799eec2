//! `ONNX_MODEL_DUMP=dir` writes the expansion and the graph behind it.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use onnx_model_ir::Model;
use proc_macro2::TokenStream;
use syn::Ident;

pub const VARIABLE: &str = "ONNX_MODEL_DUMP";

pub fn write(name: &Ident, model: &Model, expansion: &TokenStream) -> Result<(), String> {
    try_write(name, model, expansion)
        .map_err(|cause| format!("cannot write to ${VARIABLE}: {cause}"))
}

fn try_write(name: &Ident, model: &Model, expansion: &TokenStream) -> Result<(), Box<dyn Error>> {
    let Some(folder) = env::var_os(VARIABLE).filter(|folder| !folder.is_empty()) else {
        return Ok(());
    };
    // The function-like spelling calls every struct `Model`, so the file's name tells them apart.
    let stem = format!("{name}.{}", model.files[0].file_stem().unwrap_or_default().display());
    let file = |extension| Path::new(&folder).join(format!("{stem}.{extension}"));
    fs::create_dir_all(&folder)?;
    fs::write(file("rs"), prettyplease::unparse(&syn::parse2(expansion.clone())?))?;
    fs::write(file("txt"), model.to_string())?;
    Ok(())
}
