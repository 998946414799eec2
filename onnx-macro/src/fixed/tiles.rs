//! Prints a sum of products as tiles, and picks their shape for each kind of registers.

use onnx_model_plan::{Axis, Form, Formula, Tile};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::formulas::{Printer, buffer_name, type_of};

struct Registers {
    lanes: usize,
    /// How many of them can hold sums.
    sums: usize,
    /// The most rows that are worth a tile's while.
    rows: usize,
}

/// AVX-512, AVX2, vectors of 128 bits, and none, as `dispatch!` takes them.
const KINDS: [Registers; 4] = [
    Registers { lanes: 16, sums: 24, rows: 6 },
    Registers { lanes: 8, sums: 12, rows: 6 },
    Registers { lanes: 4, sums: 8, rows: 4 },
    Registers { lanes: 1, sums: 4, rows: 1 },
];
/// The most vectors in a row of `Sums`.
const MAX_VECTORS: usize = 8;

pub fn generics(sum: &Formula) -> TokenStream {
    let element = type_of(sum.element);
    quote!(<V: Vector<Number = #element>, const ROWS: usize, const VECTORS: usize, const SPAN: usize>)
}

/// The arguments for those generics, for each kind of registers.
pub fn shapes(tile: Tile, sum: &Formula) -> [TokenStream; 4] {
    // The width with which the fewest tiles of at most `most` overlap the least.
    let even = |size: usize, most: usize| size.div_ceil(size.div_ceil(most));
    KINDS.map(|registers| {
        let lanes =
            if tile.lanes.size < 4 { 1 } else { registers.lanes.min(1 << tile.lanes.size.ilog2()) };
        let rows = even(tile.rows.size, registers.rows);
        let vectors = even(tile.lanes.size.div_ceil(lanes), MAX_VECTORS.min(registers.sums / rows));
        let span = tile.lanes.size.min(vectors * lanes);
        let element = type_of(sum.element);
        let register = format_ident!("{}x{lanes}", sum.element.to_string().to_uppercase());
        let vector = if lanes > 1 { quote!(#register) } else { element };
        let sizes = [rows, vectors, span].map(Literal::usize_unsuffixed);
        quote!(<#vector, #(#sizes),*>)
    })
}

/// Computes each tile, and then runs `write` for each of its sums.
pub fn loops(printer: &mut Printer, tile: Tile, sum: &Formula, write: TokenStream) -> TokenStream {
    let [rows, lanes] = [tile.rows, tile.lanes].map(|axis| printer.variable(axis));
    let [height, width] = [tile.rows.size, tile.lanes.size];
    let sums = sums(printer, tile, sum);
    quote! {
        for down in tiles(#height, ROWS) {
            for across in tiles(#width, SPAN) {
                let top = tile_start(down, #height, ROWS);
                let left = tile_start(across, #width, SPAN);
                let sums = #sums.into_rows();
                for row in 0..ROWS as isize {
                    for lane in 0..SPAN as isize {
                        let (#rows, #lanes) = (top + row, left + lane);
                        let sum = load(&sums[row as usize], lane);
                        #write
                    }
                }
            }
        }
    }
}

fn sums(printer: &mut Printer, tile: Tile, sum: &Formula) -> TokenStream {
    let (Form::Fold { axes, guards, term, .. }, Some((factors, _))) = (&*sum.form, sum.factors())
    else {
        unreachable!("only a sum of products has a tile");
    };
    let rows = printer.variable(tile.rows);
    let add = if term.fold().is_some() {
        let part = sums(printer, tile, term);
        quote!(sums.add(#part);)
    } else {
        let [first, second] =
            [1 - tile.second, tile.second].map(|at| vector(printer, factors[at], tile.lanes));
        quote! {
            sums.add_products(
                inside,
                #[inline(always)] |row, lane| { let #rows = top + row; #first },
                #[inline(always)] |lane| { #second },
            );
        }
    };
    let loops = printer.guarded_loops(axes, guards, add, &|holds, body| {
        quote! {
            if let Some(inside) = rows_where(inside, #[inline(always)] |row| { let #rows = top + row; #holds }) {
                #body
            }
        }
    });
    quote!(({
        let mut sums = Sums::<V, ROWS, VECTORS, SPAN>::ZERO;
        let inside = [true; ROWS];
        #loops
        sums
    }))
}

/// A factor in the lanes from `lane` on.
fn vector(printer: &mut Printer, factor: &Formula, lanes: Axis) -> TokenStream {
    let variable = printer.variable(lanes);
    let value = printer.value(factor);
    match &*factor.form {
        _ if !factor.depends_on(lanes) => quote!(V::splat(#value)),
        Form::Load(buffer, index) if index.is_contiguous_along(lanes) => {
            let buffer = buffer_name(*buffer);
            let index = printer.index(index);
            quote!(let #variable = left + lane; V::load(#buffer, #index))
        }
        _ => {
            quote!(V::from_fn(#[inline(always)] |at| { let #variable = left + lane + at; #value }))
        }
    }
}
