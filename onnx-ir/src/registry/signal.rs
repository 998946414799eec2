use super::prelude::*;

pub const RULES: &[Rule] = &[];
