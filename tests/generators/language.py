"""Cases for the operators of today's language models: caches, experts, and layers with a state."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from casekit import Case, main
from nodekit import MS, Arrays, Fed, i32, node

CACHED = "float float float"


def grouped(name: str, doc: str, sizes: tuple[int, int, int], ends: list[int], **options: Any) -> Case:
    """`sizes` are the numbers of queries, of new keys and of rows in the past. `more` has inputs by position."""
    a, batch, (queries, keys, room) = Arrays(name), len(ends), sizes
    more, results, total = options.pop("more", {}), options.pop("results", CACHED), options.pop("total", max(ends))
    operands = [a.fed(batch, queries, 64), a.fed(batch, keys, 32), a.fed(batch, keys, 32)]
    operands += [a.fed(batch, 2, room, 16), a.fed(batch, 2, room, 16), Fed(i32(ends) - 1), Fed(i32(total))]
    operands += [a.floats(24, 8), a.floats(24, 8), *[None] * 8]
    operands = [more.get(at, operand) for at, operand in enumerate(operands)]
    options |= {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    return node(f"gqa_{name}", doc, f"{MS}.GroupQueryAttention", operands, results, **options)


def caches() -> Iterator[Case]:
    a, sliding = Arrays("caches"), {"local_window_size": 3, "sliding_window_cache": 1}
    yield grouped("sliding_step", "A full cache drops its oldest row.", (1, 1, 3), [9], **sliding)
    yield grouped("sliding_long_prompt", "A prompt may be longer than the cache.", (7, 7, 3), [7], **sliding)
    yield grouped("sliding_chunk", "A chunk reads rows that it then drops.", (4, 4, 3), [10], **sliding)
    yield grouped("sliding_last_row", "Nothing is dropped while there is room.", (1, 1, 6), [6], **sliding)
    yield grouped(
        "sliding_ragged",
        "With slack, each item drops several rows at once, and the bias counts all positions.",
        (1, 1, 6),
        [3, 7, 12, 15],
        more={10: a.fed(1, 4, 1, 15), 11: a.floats(4)},
        results="float - -",
        **sliding,
    )
    yield grouped("empty_keys", "A layer may read another's cache, which has the new tokens.", (2, 0, 5), [5])
    yield grouped("empty_keys_ahead", "That cache may be allocated ahead.", (1, 0, 8), [5, 3], local_window_size=4)
    yield grouped(
        "padded_chunk",
        "Only the tokens of a chunk that are no padding enter the cache.",
        (3, 3, 9),
        [6, 4, 2],
        more={16: Fed(i32([3, 1, 0]))},
        total=9,
        results="- float float",
    )
    yield grouped("whole_chunks", "A batch may bring chunks.", (2, 2, 9), [6, 4], more={16: Fed(i32([2, 2]))}, total=9)
    for (bits, dtype), kind in zip([(8, np.int8), (4, np.uint8)], ["PER_TENSOR", "PER_CHANNEL"], strict=True):
        shape = [1] if kind == "PER_TENSOR" else [1, 2, 1, 16]
        for queries, past in (1, 4), (3, 0):
            more = {at: Fed(a.codes(1, 2, past, 2 * bits, dtype=dtype)) for at in (3, 4)}
            yield grouped(
                f"cache_of_{bits}_bits_after_{past}",
                "New keys and values are rounded before they are read.",
                (queries, queries, past),
                [queries + past],
                more=more | {at: a.scales(*shape, most=6 / 2**bits) for at in (12, 13)},
                results=f"float {dtype.__name__} {dtype.__name__}",
                k_quant_type=kind,
                v_quant_type=kind,
                kv_cache_bit_width=bits,
            )


def attended(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The operands have the axes `[batch, rows, heads, columns]`."""
    weights = np.exp(np.einsum("bqhc,bkhc->bhqk", q, k) / np.sqrt(q.shape[-1]))
    return np.einsum("bhqk,bkhc->bqhc", weights / weights.sum(-1, keepdims=True), v).reshape(*q.shape[:2], -1)


def attention() -> Iterator[Case]:
    a, operator = Arrays("attention"), f"{MS}.MultiHeadAttention"

    def normed(x: np.ndarray, scale: np.ndarray, epsilon: float) -> np.ndarray:
        x = x.reshape(1, 3, 2, 8)
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * scale

    yield node(
        "gqa_norms",
        "Each head of the queries and of the keys is normalised first.",
        f"{MS}.GroupQueryAttention",
        [*(a.fed(1, 3, 16) for _ in "qkv"), None, None, i32([2]), i32(3), *[None] * 7, a.floats(8), a.floats(8)],
        want=lambda q, k, v, *rest: [attended(normed(q, rest[-2], 0.5), normed(k, rest[-1], 2), v.reshape(1, 3, 2, 8))],
        num_heads=2,
        kv_num_heads=2,
        causal=0,
        qk_norm_epsilon=0.5,
        k_norm_epsilon=2.0,
    )
    yield node(
        "mha_packed_qkv",
        "The query may pack the key and the value, head by head.",
        operator,
        [a.fed(2, 5, 3, 3, 4), None, None, a.floats(36)],
        want=lambda x, _k, _v, bias: [attended(*np.moveaxis(x, 3, 0) + bias.reshape(3, 1, 1, 3, 4))],
        num_heads=3,
    )
    yield node(
        "mha_packed_kv",
        "The key may pack the value.",
        operator,
        [a.fed(2, 2, 12), a.fed(2, 5, 3, 2, 4)],
        want=lambda q, kv: [attended(q.reshape(2, 2, 3, 4), *np.moveaxis(kv, 3, 0))],
        num_heads=3,
    )
    for new in 1, 2:
        operands = [*(a.fed(2, new, 12) for _ in "qkv"), None, None, None, a.fed(2, 3, 7, 4), a.fed(2, 3, 7, 4)]
        doc = "A past that is allocated ahead keeps its length."
        yield node(f"mha_{new}_into_allocated_past", doc, operator, [*operands, Fed(i32([3]))], CACHED, num_heads=3)
    operands = [*(a.fed(2, 4, 12) for _ in "qkv"), None, Fed(i32([3, 2, 0, 4, 8, 0, 4, 8]))]
    yield node("mha_mask_with_offsets", "Only the lengths count.", operator, operands, num_heads=3)
    seen = np.array([[[1, 0, 0], [0, 1, 0], [1, 0, 1]], [[1, 0, 0], [1, 1, 0], [0, 1, 1]]], bool)

    def sparse(q: np.ndarray, k: np.ndarray, v: np.ndarray, past_k: np.ndarray, past_v: np.ndarray, *_: Any) -> list:
        k, v = (np.concatenate([past[0, 0, : 40 - q.shape[1]], new[0]]) for past, new in ((past_k, k), (past_v, v)))
        mask = np.tril(np.tile(seen, (2, 1, 1)).repeat(16, 1).repeat(16, 2))[:, 40 - q.shape[1] : 40, :40]
        weights = np.exp(q.reshape(-1, 4, 8).swapaxes(0, 1) @ k.T / np.sqrt(8)) * mask
        return [(weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(q.shape)]

    for new in 1, 40:
        operands = [a.fed(1, new, 32), a.fed(1, new, 8), a.fed(1, new, 8), a.fed(1, 1, 48, 8), a.fed(1, 1, 48, 8)]
        layouts = [i32([[0, 1, 2, 4], [0, 1, 3, 5]]), i32([[0, 1, 0, 2, -1], [0, 0, 1, 1, 2]])]
        yield node(
            f"sparse_attention_of_{new}",
            "The heads take two layouts of blocks in turns.",
            f"{MS}.SparseAttention",
            [*operands, *layouts, Fed(i32(40)), Fed(i32([40]))],
            "float - -",
            want=sparse,
            num_heads=4,
            kv_num_heads=1,
            sparse_block_size=16,
        )
    for layout, interleaved in product([0, 1], [0, 1]):
        yield node(
            f"mrope_{layout}_{interleaved}",
            "Each pair of columns follows one of three positions.",
            f"{MS}.MRotaryEmbedding",
            [a.fed(2, 3, 40), Fed(a.rng.integers(0, 9, (3, 2, 3))), a.floats(9, 8), a.floats(9, 8)],
            num_heads=2,
            rotary_embedding_dim=16,
            mrope_section=[4, 1, 3] if interleaved else [3, 3, 2],
            mrope_layout=layout,
            interleaved=interleaved,
            scale=1.5,
        )


def experts() -> Iterator[Case]:
    a = Arrays("experts")
    swiglu = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.702, "activation_beta": 1.0}
    for kind, normalizes in ("relu", 0), ("gelu", 1), ("silu", 0), ("identity", 1), ("swiglu", 1):
        options, wide = (swiglu | {"swiglu_limit": 1.5}, 24) if kind == "swiglu" else ({"activation_type": kind}, 12)
        weights = [a.floats(5, wide, 8, scale=0.4), a.floats(5, wide), a.floats(5, 8, 12, scale=0.3), a.floats(5, 8)]
        doc = "Each token takes two of five experts."
        operands = [a.fed(2, 3, 8), a.fed(6, 5), *weights]
        yield node(f"moe_{kind}", doc, f"{MS}.MoE", operands, k=2, normalize_routing_weights=normalizes, **options)
    operands = [a.fed(3, 8), Fed(np.zeros((3, 4), np.float32)), a.floats(4, 8, 12), None, a.floats(4, 12, 8, scale=0.2)]
    yield node("moe_old_axes_and_ties", "Older files swap the axes, and later experts win.", f"{MS}.MoE", operands, k=2)

    for bits, block, has_zeros in (4, 16, 0), (4, 16, 1), (4, 0, 0), (4, 0, 1), (2, 16, 1), (8, 0, 0), (8, 0, 1):

        def layer(n: int, k: int, bits: int = bits, block: int = block) -> list[np.ndarray]:
            shape = (4, n, k // block) if block else (4, n)
            zeros = a.codes(*shape[:-1], -(-shape[-1] * bits // 8))
            return [a.codes(4, n, k * bits // 8), a.scales(*shape, most=0.6 / 2**bits), a.floats(4, n), zeros]

        up, down = layer(32, 48), layer(48, 16)
        operands = [a.fed(5, 48), a.fed(5, 4), *up[:3], *down[:3], None, None, None, *[up[3], down[3]] * has_zeros]
        options = swiglu | {"expert_weight_bits": bits, "k": 2} | ({"block_size": block} if block else {})
        doc = "The shares add up to one, whatever normalize_routing_weights says."
        yield node(f"qmoe_{bits}_bits_{block}_{has_zeros}", doc, f"{MS}.QMoE", operands, **options)
    layers = [a.codes(4, 32, 16), a.scales(4, 32, 1), None, a.codes(4, 32, 16), a.scales(4, 32, 1), *[None] * 7]
    operands = [a.fed(5, 32), a.fed(5, 4), *layers, Fed(a.scales(5, 4, most=1))]
    yield node("qmoe_router_weights", "One input chooses, another weighs.", f"{MS}.QMoE", operands, k=2, block_size=32)


def states() -> Iterator[Case]:
    a = Arrays("states")
    for heads, key_heads, value_heads in (4, 2, 2), (2, 2, 4), (1, 2, 4), (4, 2, 4):
        operands = [a.fed(2, 3, 4 * heads), Fed(a.floats(2, 3, 4 * key_heads, scale=0.4)), a.fed(2, 3, 5 * value_heads)]
        gates = [Fed(sign * a.scales(2, 3, value_heads, most=1)) for sign in (-1, 1)]
        yield node(
            f"linear_attention_{heads}_{key_heads}_{value_heads}",
            "Queries, keys and values may each have their own number of heads.",
            f"{MS}.LinearAttention",
            [*operands, a.fed(2, value_heads, 4, 5), *gates],
            "float float",
            q_num_heads=heads,
            kv_num_heads=value_heads,
        )
    operands = [a.fed(2, 9, 4), a.floats(4), a.floats(4), a.fed(2, 9, 4)]
    yield node("linear_attention_gate", "The decay and the rate.", f"{MS}.LinearAttentionGate", operands, "float float")
    for activation in "silu", "sigmoid":
        operands, doc = [a.fed(2, 3, 24), a.floats(8), a.fed(2, 3, 24)], "Each head is normalised by itself."
        yield node(f"gated_rms_norm_{activation}", doc, f"{MS}.GatedRMSNorm", operands, activation=activation)
    for last, x, past in (0, (2, 6, 7), (2, 6, 4)), (1, (2, 7, 2, 3), (2, 4, 2, 3)):
        yield node(
            f"causal_conv_channels_last_{last}",
            "A dilated kernel needs a longer past.",
            f"{MS}.CausalConvWithState",
            [a.fed(*x), a.floats(6, 1, 3), a.floats(6), a.fed(*past)],
            "float float",
            dilation=2,
            channels_last=last,
            activation="silu",
        )
    yield node("gated_add", "A gate for each row.", f"{MS}.GatedAdd", [a.fed(9, 8), a.fed(9, 8), a.fed(9, 1)])
    yield node("scaled_silu", "The input overrides alpha.", f"{MS}.ScaledSiLU", [a.fed(9, 8), a.floats()], alpha=3.0)
    for kind in 0, 1:
        yield node(
            f"bnb4_{kind}",
            "Blocks run on from row to row, and the last may be short.",
            f"{MS}.MatMulBnb4",
            [a.fed(2, 3, 21), a.codes(74), a.scales(10, most=1)],
            K=21,
            N=7,
            block_size=16,
            quant_type=kind,
        )
    fp4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
    yield node(
        "bnb4_untransposed",
        "As the schema has it. ONNX Runtime transposes all the same, and reads past the weights.",
        f"{MS}.MatMulBnb4",
        [a.fed(2, 3), np.array([0x01, 0x23, 0x45, 0x67, 0x32, 0x10], np.uint8), a.scales(1)],
        want=lambda x, _, scale: [x @ fp4[[[0, 1, 2, 3], [4, 5, 6, 7], [3, 2, 1, 0]]] * scale],
        K=4,
        N=3,
        block_size=16,
        quant_type=0,
        transB=0,
    )


if __name__ == "__main__":
    main(caches, attention, experts, states)
