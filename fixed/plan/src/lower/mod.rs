//! Turns each call into a formula. Each family's file has the calls that it takes.

mod activation;
mod attention;
mod calls;
mod convolution;
mod elementwise;
mod graph;
mod indexing;
mod normalization;
mod operands;
mod prelude;
mod product;
mod quantize;
mod rearrange;
mod recurrent;
mod reduce;
mod tabular;
mod trees;

pub use graph::main_graph;
