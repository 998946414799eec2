//! Prints the weights, a function for each store, and `run`, which calls those in turn.

use std::collections::BTreeSet;

use onnx_model_plan::{Axis, Buffer, BufferId, Place, Plan, Step, Store};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::formulas::{Printer, buffer_name, type_of};
use super::tiles;

fn constant_name(id: BufferId) -> Ident {
    format_ident!("WEIGHTS_{}", id.0)
}

pub fn all(plan: &Plan) -> TokenStream {
    let constants = plan.constants().map(|(id, bytes)| {
        let name = constant_name(id);
        let len = bytes.len();
        let bytes = Literal::byte_string(bytes);
        quote!(static #name: Bytes<#len> = Bytes(*#bytes);)
    });
    let mut functions = Vec::new();
    let mut body = Vec::new();
    for step in &plan.steps {
        let turn = if let Step::Repeat(axis, _) = step { Some(*axis) } else { None };
        let mut calls = TokenStream::new();
        for store in step.stores() {
            let name = format_ident!("step_{}", functions.len());
            functions.push(function(plan, store, &name, turn));
            calls.extend(call(plan, store, &name, turn));
        }
        body.push(Printer::default().loops(turn.as_slice(), calls));
    }
    let arguments = plan.inputs.len() + plan.outputs.len();
    quote! {
        #(#constants)*

        pub(super) unsafe fn run(registers: Registers, scratch: *mut u8, state: *mut u8, arguments: [*mut u8; #arguments]) {
            #(#body)*
        }

        #(#functions)*
    }
}

/// Its parameters are references, which tells the compiler that they do not overlap.
fn function(plan: &Plan, store: &Store, name: &Ident, turn: Option<Axis>) -> TokenStream {
    let mut printer = Printer::default();
    let turn = turn.map(|axis| printer.variable(axis)).into_iter();
    let parameters = BTreeSet::from_iter(store.buffers()).into_iter().map(|id| {
        let Buffer { element, len, .. } = &plan.buffers[id.0];
        let name = buffer_name(id);
        let element = type_of(*element);
        let mutability = (id == store.buffer).then(|| quote!(mut));
        quote!(#name: &#mutability [#element; #len])
    });
    printer.tiled = store.tile.and(store.value.fold());
    let target = buffer_name(store.buffer);
    let index = printer.index(&store.index);
    let value = printer.value(&store.value);
    let write = quote!(let value = #value; store(#target, #index, value););
    let (generics, inner) = match store.tile.zip(printer.tiled.take()) {
        Some((tile, sum)) => {
            (Some(tiles::generics(sum)), tiles::loops(&mut printer, tile, sum, write))
        }
        None => (None, write),
    };
    let body = printer.loops(&store.axes, inner);
    // The label is for whoever reads a dump. As a literal, a model's text stays text.
    let label = &store.label;
    quote! {
        #[inline(always)]
        unsafe fn #name #generics(#(#turn: isize,)* #(#parameters),*) {
            const _: &str = #label;
            #body
        }
    }
}

fn call(plan: &Plan, store: &Store, name: &Ident, turn: Option<Axis>) -> TokenStream {
    let turn = turn.map(|axis| Printer::default().variable(axis)).into_iter();
    let views = BTreeSet::from_iter(store.buffers()).into_iter().map(|id| {
        let view = if id == store.buffer { quote!(view_mut) } else { quote!(view) };
        let constant = constant_name(id);
        match plan.buffers[id.0].place {
            Place::Argument(number) => quote!(#view(arguments[#number], 0)),
            Place::State(offset) => quote!(#view(state, #offset)),
            Place::Scratch(offset) => quote!(#view(scratch, #offset)),
            Place::Constant(_) => quote!(view(#constant.0.as_ptr(), 0)),
        }
    });
    let arguments = quote!((#(#turn,)* #(#views),*));
    match store.tile.zip(store.value.fold()) {
        Some((tile, sum)) => {
            let shapes = tiles::shapes(tile, sum);
            quote!(dispatch!(registers, #(#name::#shapes #arguments),*);)
        }
        None => quote!(dispatch!(registers, #name #arguments);),
    }
}
