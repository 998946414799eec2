"""Cases for RNN, GRU and LSTM."""

from collections.abc import Iterator

from casekit import Case, Run, main

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
PARTIAL = "the reference evaluator lacks directions, lengths, clip and activations"


def layer(name: str, operator: str, doc: str, attributes: str, directions: int = 1) -> Case:
    """Every input is given, the weights as inputs too. The lengths include a full and an empty sequence."""
    rows, state = 5 * GATES[operator], f"float[{directions},B,5]"
    is_lstm = operator == "LSTM"
    more_inputs = f", {state} c0, float[{directions},15] p" if is_lstm else ""
    return Case(
        f"{operator.lower()}_{name}",
        doc,
        f"""(float[T,B,3] x, int32[B] lengths, {state} h0, float[{directions},{rows},3] w {more_inputs})
            => (float[T,{directions},B,5] y, {state} h {f", {state} c" if is_lstm else ""})
            <float[{directions},{rows},5] r, float[{directions},{2 * rows}] b> {{
            y, h {", c" if is_lstm else ""} = {operator}<hidden_size = 5, {attributes}>(
                x, w, r, b, lengths, h0 {", c0, p" if is_lstm else ""})
        }}""",
        [
            Run((4, len(lengths), 3), lengths, shape, None, *([shape] if is_lstm else []))
            for lengths in ([4, 4], [2, 4, 0, 1])
            for shape in [(directions, len(lengths), 5)]
        ],
        skip_reference=PARTIAL,
    )


def cases() -> Iterator[Case]:
    for operator in GATES:
        yield layer("reverse", operator, "A reversed sequence starts at its own last step.", 'direction = "reverse"')
        yield layer(
            "bidirectional_clip", operator, "Both directions, clipped.", 'direction = "bidirectional", clip = 0.6', 2
        )
    yield layer("linear_before_reset", "GRU", "The reset gate scales the product.", "linear_before_reset = 1")
    yield layer("input_forget", "LSTM", "The forget gate mirrors the input gate.", "input_forget = 1")
    yield layer(
        "activations",
        "LSTM",
        "Alphas and betas go, in order, to the activations that take one.",
        """direction = "bidirectional",
        activations = ["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "Affine"],
        activation_alpha = [0.3, 0.8, 0.5, 0.7], activation_beta = [0.4, 1.2, 0.1]""",
        2,
    )
    yield layer(
        "activations",
        "GRU",
        "The remaining activations.",
        """direction = "bidirectional", activations = ["Sigmoid", "LeakyRelu", "Sigmoid", "ThresholdedRelu"],
        activation_alpha = [0.1, 0.2]""",
        2,
    )
    yield layer(
        "activations",
        "RNN",
        "Unbounded activations, clipped because Softplus overflows in ONNX Runtime.",
        'direction = "bidirectional", activations = ["Relu", "Softplus"], clip = 20.0',
        2,
    )


if __name__ == "__main__":
    main(cases)
