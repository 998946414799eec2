//! Prints formulas and indices as Rust expressions.

use onnx_model_ir::Element;
use onnx_model_plan::{
    Axis, BufferId, Comparison, Form, Formula, Function, Guard, Index, Scalar, Term,
};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

/// A `bool` is a byte that is zero or one.
pub fn type_of(element: Element) -> TokenStream {
    let name = format_ident!(
        "{}",
        if element == Element::Bool { Element::U8 } else { element }.to_string()
    );
    quote!(#name)
}

pub fn buffer_name(id: BufferId) -> Ident {
    format_ident!("b{}", id.0)
}

/// Rust that `Debug` has spelled. It holds none of a model's text.
fn spelled(value: &dyn std::fmt::Debug) -> TokenStream {
    format!("{value:?}").parse().unwrap_or_default()
}

/// The printer of one step.
#[derive(Default)]
pub struct Printer<'a> {
    /// The axes so far, whose positions give their variables names.
    axes: Vec<Axis>,
    /// The fold that a tile has computed, as the variable `sum`.
    pub tiled: Option<&'a Formula>,
}

impl Printer<'_> {
    pub fn variable(&mut self, axis: Axis) -> Ident {
        if !self.axes.contains(&axis) {
            self.axes.push(axis);
        }
        format_ident!("i{}", self.axes.iter().take_while(|&&own| own != axis).count())
    }

    pub fn loops(&mut self, axes: &[Axis], body: TokenStream) -> TokenStream {
        axes.iter().rfold(body, |body, &axis| {
            let variable = self.variable(axis);
            let size = Literal::isize_suffixed(axis.size as isize);
            quote!(for #variable in 0..#size { #body })
        })
    }

    /// The loops of a fold. `guarded` wraps the body of each in the guards that no loop within it changes.
    pub fn guarded_loops(
        &mut self,
        axes: &[Axis],
        guards: &[Guard],
        mut body: TokenStream,
        guarded: &dyn Fn(TokenStream, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let depth_of = |guard: &Guard| {
            axes.iter().rposition(|&axis| guard.index.depends_on(axis)).map_or(0, |at| at + 1)
        };
        for depth in (0..=axes.len()).rev() {
            let own =
                Vec::from_iter(guards.iter().filter(|guard| depth_of(guard) == depth).cloned());
            if !own.is_empty() {
                body = guarded(self.condition(&own), body);
            }
            body = self.loops(&axes[depth.saturating_sub(1)..depth], body);
        }
        body
    }

    fn condition(&mut self, guards: &[Guard]) -> TokenStream {
        let tests = guards.iter().map(|Guard { index, size }| {
            let index = self.index(index);
            quote!(is_within(#index, #size))
        });
        quote!(#(#tests)&&*)
    }

    pub fn index(&mut self, index: &Index) -> TokenStream {
        let mut terms = Vec::new();
        for (term, factor) in &index.terms {
            let term = match term {
                Term::Axis(axis) => {
                    let variable = self.variable(*axis);
                    quote!(#variable)
                }
                Term::Lookup { value, last } => {
                    let value = self.value(value);
                    quote!(lookup(#value as i64, #last))
                }
            };
            let literal = Literal::i64_unsuffixed(*factor);
            terms.push(if *factor == 1 { term } else { quote!(#term * #literal) });
        }
        if index.offset != 0 || terms.is_empty() {
            let offset = Literal::isize_suffixed(index.offset as isize);
            terms.push(quote!(#offset));
        }
        quote!(#(#terms)+*)
    }

    /// An expression that needs no parentheses around it.
    pub fn value(&mut self, formula: &Formula) -> TokenStream {
        let element = type_of(formula.element);
        match &*formula.form {
            _ if self.tiled.is_some_and(|tiled| std::ptr::eq(&*tiled.form, &*formula.form)) => {
                quote!(sum)
            }
            Form::Number(number) => number_of(formula.element, *number),
            Form::Load(buffer, index) => {
                let buffer = buffer_name(*buffer);
                let index = self.index(index);
                quote!(load(#buffer, #index))
            }
            Form::Position(index) => {
                let index = self.index(index);
                quote!(((#index) as #element))
            }
            Form::Apply(function, operands) => {
                let printed = Vec::from_iter(operands.iter().map(|operand| self.value(operand)));
                applied(*function, [operands[0].element, formula.element], &printed)
            }
            Form::Guarded { guards, inside, outside } => {
                let condition = self.condition(guards);
                let [inside, outside] = [inside, outside].map(|it| self.value(it));
                quote!((if #condition { #inside } else { #outside }))
            }
            Form::Fold { join, start, axes, guards, term } => {
                let start = number_of(formula.element, *start);
                let next = applied(
                    Function::Binary(*join),
                    [formula.element; 2],
                    &[quote!(total), self.value(term)],
                );
                let loops = self.guarded_loops(
                    axes,
                    guards,
                    quote!(total = #next;),
                    &|holds, body| quote!(if #holds { #body }),
                );
                quote!(({ let mut total = #start; #loops total }))
            }
        }
    }
}

fn number_of(element: Element, number: Scalar) -> TokenStream {
    let literal = match number {
        Scalar::Float(float) if !float.is_finite() => {
            let bits = float.to_bits();
            return quote!(f32::from_bits(#bits));
        }
        Scalar::Float(float) => Literal::f32_suffixed(float),
        Scalar::Int(int) => Literal::i64_suffixed(int),
    };
    let element = type_of(element);
    quote!((#literal as #element))
}

/// The same as the plan's evaluator computes. `from` is the type of the first operand.
fn applied(function: Function, [from, to]: [Element; 2], operands: &[TokenStream]) -> TokenStream {
    let element = type_of(to);
    let [a, b, c] = [0, 1, 2].map(|at| operands.get(at));
    match function {
        Function::Unary(function) => {
            let function = spelled(&function);
            quote!(#function.of_float(#a))
        }
        Function::Library(name, _) => {
            let name = format_ident!("{name}");
            quote!(libm::#name(#a))
        }
        Function::Binary(function) => {
            let function = spelled(&function);
            match to {
                Element::F32 => quote!(Binary::#function.of_floats(#a, #b)),
                Element::Bool => {
                    quote!(u8::from(Binary::#function.of_integers(#a as i64, #b as i64) != 0))
                }
                _ => quote!((Binary::#function.of_integers(#a as i64, #b as i64) as #element)),
            }
        }
        Function::Compare(Comparison::Equal) => quote!(u8::from(#a == #b)),
        Function::Compare(Comparison::Less) => quote!(u8::from(#a < #b)),
        Function::Compare(Comparison::LessOrEqual) => quote!(u8::from(#a <= #b)),
        Function::Select => quote!(select(#a != 0, #b, #c)),
        Function::Cast => match (from, to) {
            (Element::F32, Element::Bool) => quote!(u8::from(#a != 0.0)),
            (_, Element::Bool) => quote!(u8::from(#a != 0)),
            (Element::F32, Element::I32) | (_, Element::F32) => quote!((#a as #element)),
            _ => quote!((#a as i64 as #element)),
        },
    }
}
