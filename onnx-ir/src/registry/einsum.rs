//! Einstein summation and the determinant.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::Det, 11, det).limits("The gradient at a singular matrix may be wrong."),
    rule(Onnx::Einsum, 12, einsum).limits("Operands are contracted from left to right."),
];

fn det(node: &mut Reader) -> Result<Lowered> {
    let x = node.input(0)?;
    let stack =
        node.fact(x).shape.and_then(|shape| Some(shape.split_last_chunk::<2>()?.0.to_vec()));
    Call::Det(x).returns(node.fact(x).with_shape(stack))
}

fn einsum(node: &mut Reader) -> Result<Lowered> {
    let (inputs, equation) = (node.variadic()?, node.required::<&str>("equation")?);
    let (terms, output) =
        parse(equation).map_err(|error| error.within(format_args!("equation {equation:?}")))?;
    ensure!(
        terms.len() == inputs.len(),
        "{equation:?} takes {} inputs, but it has {}",
        terms.len(),
        inputs.len()
    );
    let rank = || {
        let mut widest_ellipsis = 0;
        for (term, &id) in
            terms.iter().zip(&inputs).filter(|(term, _)| output.contains('.') && term.contains('.'))
        {
            widest_ellipsis =
                widest_ellipsis.max(node.fact(id).rank()?.checked_sub(term.len() - 1)?);
        }
        Some(letters(&output).count() + widest_ellipsis)
    };
    let fact = node.fact(inputs[0]).with_shape(rank().map(|rank| vec![Dim::UNKNOWN; rank]));
    Einsum { inputs, terms: terms.into_iter().map(Text::Owned).collect(), output: output.into() }
        .returns(fact)
}

fn letters(term: &str) -> impl Iterator<Item = char> {
    term.chars().filter(char::is_ascii_alphabetic)
}

/// The terms of the inputs and that of the output, each with a single dot for its ellipsis.
fn parse(equation: &str) -> Result<(Vec<String>, String)> {
    let equation = equation.replace(' ', "");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let terms = left.split(',').map(parse_term).collect::<Result<_>>()?;
    let output = match right {
        Some(right) => parse_term(right)?,
        None => ['.'].into_iter().chain(letters_used_once(left)).collect(),
    };
    for letter in letters(&output) {
        ensure!(left.contains(letter), "no input has the output's {letter:?}");
        ensure!(output.matches(letter).count() == 1, "the output has {letter:?} twice");
    }
    Ok((terms, output))
}

fn letters_used_once(terms: &str) -> impl Iterator<Item = char> {
    ('A'..='Z').chain('a'..='z').filter(|&letter| terms.matches(letter).count() == 1)
}

fn parse_term(term: &str) -> Result<String> {
    let is_valid = term.splitn(2, "...").all(|part| letters(part).count() == part.len());
    ensure!(is_valid, "expected letters and at most one ellipsis, found {term:?}");
    Ok(term.replace("...", "."))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn an_implicit_output_is_in_ascii_order() {
        assert_eq!(parse("b...aj, jZ").unwrap().1, ".Zab");
    }

    #[test]
    fn malformed_equations_are_errors() {
        for equation in
            ["i.j", "....", "...i...", "i1", "é", "i->j", "i->ii", "i->i->i", "i,j->i,j", "i-j"]
        {
            assert!(parse(equation).is_err(), "{equation}");
        }
    }
}
