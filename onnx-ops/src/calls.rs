//! Every function that a graph can call, family by family as in the runtime's `ops`.

use alloc::vec::Vec;

use crate::*;

calls! {
    // Activations
    activate(Activate<V> { x: V, activation: Activation });
    prelu(Prelu: Pair<V>);
    split_gelu(SplitGelu: V);

    // Elementwise
    abs(Abs: V); acos(Acos: V); acosh(Acosh: V); asin(Asin: V); asinh(Asinh: V); atan(Atan: V);
    atanh(Atanh: V); bitwise_not(BitwiseNot: V); ceil(Ceil: V); cos(Cos: V); cosh(Cosh: V);
    erf(Erf: V); exp(Exp: V); expm1(Expm1: V); floor(Floor: V); is_nan(IsNan: V); log(Log: V);
    log1p(Log1p: V); neg(Neg: V);
    not(Not: V); reciprocal(Reciprocal: V); round(Round: V); sign(Sign: V); sin(Sin: V);
    sinh(Sinh: V); sqrt(Sqrt: V); tan(Tan: V);

    add(Add: Pair<V>); sub(Sub: Pair<V>); mul(Mul: Pair<V>); div(Div: Pair<V>); pow(Pow: Pair<V>);
    modulo(Modulo: Pair<V>); fmod(Fmod: Pair<V>); bitwise_and(BitwiseAnd: Pair<V>);
    bitwise_or(BitwiseOr: Pair<V>); bitwise_xor(BitwiseXor: Pair<V>);
    shift_left(ShiftLeft: Pair<V>); shift_right(ShiftRight: Pair<V>); equal(Equal: Pair<V>);
    less(Less: Pair<V>); less_or_equal(LessOrEqual: Pair<V>); greater(Greater: Pair<V>);
    greater_or_equal(GreaterOrEqual: Pair<V>);

    max(Max: Vec<V>); min(Min: Vec<V>);

    align_to_axis(AlignToAxis<V> { b: V, a: V, axis: i64 });
    cast(Cast<V> { x: V, to: Element, narrowing: Narrowing });
    cast_like(CastLike<V> { x: V, like: V, narrowing: Narrowing });
    clip(Clip<V> { x: V, min: Option<V>, max: Option<V> });
    formula(Formula<V> { inputs: Vec<V>, steps: List<Step>, element: Element });
    is_inf(IsInf<V> { x: V, negative: bool, positive: bool });
    where_(Where<V> { condition: V, x: V, y: V });

    // Shapes
    as_images(AsImages: V);
    expand(Expand<V> { x: V, shape: V });
    expect_rank(ExpectRank<V> { x: V, rank: usize });
    flatten(Flatten<V> { x: V, axis: i64 });
    identity(Identity: V);
    reshape(Reshape<V> { x: V, target: V, allow_zero: bool });
    shape(Shape<V> { x: V, start: i64, end: Option<i64> });
    size(Size: V);
    squeeze(Squeeze<V> { x: V, axes: Option<V> });
    transpose(Transpose<V> { x: V, order: Option<List<i64>> });
    unsqueeze(Unsqueeze<V> { x: V, axes: V });
    with_channels_last(WithChannelsLast: V);
    with_channels_second(WithChannelsSecond: V);

    // Cutting, joining and arranging
    bit_cast(BitCast<V> { x: V, to: Element });
    center_crop_pad(CenterCropPad<V> { x: V, shape: V, axes: Option<List<i64>> });
    concat(Concat<V> { inputs: Vec<V>, axis: i64 });
    constant_of_shape(ConstantOfShape<V> { shape: V, value: V });
    depth_to_space(DepthToSpace<V> { x: V, block: usize, channels_lead: bool });
    eye_like(EyeLike<V> { x: V, element: Option<Element>, k: i64 });
    pad(Pad<V> { x: V, pads: V, value: Option<V>, axes: Option<V>, mode: PadMode });
    range(Range<V> { start: V, limit: V, delta: V, stash: Element });
    reverse_sequence(ReverseSequence<V> { x: V, lengths: V, batch_leads: bool });
    slice(Slice<V> { x: V, starts: V, ends: V, axes: Option<V>, steps: Option<V> });
    space_to_depth(SpaceToDepth<V> { x: V, block: usize, channels_lead: bool });
    split(Split<V> { x: V, lengths: Option<V>, axis: i64, count: usize }) returns_list;
    tile(Tile<V> { x: V, repeats: V });
    tile_one_axis(TileOneAxis<V> { x: V, times: V, axis: V });
    trilu(Trilu<V> { x: V, k: Option<V>, upper: bool });
    unfold(Unfold<V> { x: V, axis: i64, size: usize, step: usize });

    // Indexing
    compress(Compress<V> { x: V, condition: V, axis: Option<i64> });
    gather(Gather<V> { x: V, indices: V, axis: i64 });
    gather_elements(GatherElements<V> { x: V, indices: V, axis: i64 });
    gather_nd(GatherNd<V> { x: V, indices: V, batch_dims: usize });
    one_hot(OneHot<V> { indices: V, depth: V, values: V, axis: i64, wraps: bool });
    scatter_elements(ScatterElements<V> {
        x: V, indices: V, updates: V, axis: i64, reduction: ScatterReduction,
    });
    scatter_nd(ScatterNd<V> { x: V, indices: V, updates: V, reduction: ScatterReduction });
    tensor_scatter(TensorScatter<V> {
        cache: V, update: V, starts: Option<V>, axis: i64, is_circular: bool,
    });

    // Reductions and searches
    arg_extreme(ArgExtreme<V> { x: V, axis: i64, largest: bool, last: bool, keep_dims: bool });
    cumulative(Cumulative<V> { x: V, axis: V, multiplies: bool, exclusive: bool, reverse: bool });
    hardmax(Hardmax: AlongAxis<V>);
    log_cum_sum_exp(LogCumSumExp<V> { x: V, axis: i64 });
    negative_log_likelihood_loss(NegativeLogLikelihoodLoss: Loss<V>);
    non_zero(NonZero: V);
    reduce(Reduce<V> {
        x: V, reduction: Reduction, axes: Option<V>, keep_dims: bool, none_means_none: bool,
    });
    softmax_cross_entropy_loss(SoftmaxCrossEntropyLoss: Loss<V>) returns_list;
    top_k(TopK<V> { x: V, k: V, axis: i64, largest: bool }) returns_list;
    unique(Unique<V> { x: V, axis: Option<i64>, sorted: bool }) returns_list;
    unique_in_order(UniqueInOrder: V) returns_list;

    // Products
    det(Det: V);
    einsum(Einsum<V> { inputs: Vec<V>, terms: List<Text>, output: Text });
    fused_mat_mul_operand(FusedMatMulOperand<V> { x: V, transposes: bool, rows_lead: bool });
    gemm(Gemm<V> {
        a: V, b: V, c: Option<V>, alpha: f64, beta: f64, trans_a: bool, trans_b: bool,
        epilogue: Epilogue<V>,
    });
    matrix_inverse(MatrixInverse: V);
    mat_mul(MatMul<V> { a: V, b: V, epilogue: Epilogue<V> });
    squared_distances(SquaredDistances: Pair<V>);

    // Experts
    grouped_mat_mul(GroupedMatMul<V> {
        x: V, weights: V, choices: V, bias: Option<V>, transposes: bool,
    });
    mixture_of_experts(MixtureOfExperts<V> {
        x: V, scores: V,
        /// What each expert's result is weighed by. The default is the softmax of the scores.
        shares: Option<V>,
        /// How many experts a token takes, and whether their shares are made to add up to one.
        chosen: usize, normalizes: bool,
        up: ExpertLayer<V>, activation: Activation, gating: Option<Gating>, down: ExpertLayer<V>,
    });

    // Convolutions
    col2im(Col2Im<V> { x: V, image: V, block: V, window: Window });
    conv(Conv<V> { x: V, layer: ConvLayer<V> });
    conv_pair(ConvPair<V> { x: V, first: ConvLayer<V>, second: ConvLayer<V> });
    conv_transpose(ConvTranspose<V> {
        x: V, weight: V, bias: Option<V>, window: Window, groups: usize,
        output_padding: List<usize>, output_shape: List<usize>,
    });
    conv_transpose_with_pads(ConvTransposeWithPads<V> { call: ConvTranspose<V>, pads: V });
    deform_conv(DeformConv<V> {
        x: V, weight: V, bias: Option<V>, window: Window, groups: usize,
        offset: V, mask: Option<V>, offset_groups: usize,
    });
    per_filter(PerFilter<V> { operand: V, weight: V });
    scale_filters(ScaleFilters<V> { weight: V, factors: V });

    // Pools
    average_pool(AveragePool<V> { x: V, window: Window, divisor: PoolDivisor });
    global_lp_pool(GlobalLpPool<V> { x: V, p: f64 });
    global_pool(GlobalPool<V> { x: V, reduction: Reduction });
    lp_pool(LpPool<V> { x: V, window: Window, p: f64 });
    max_pool(MaxPool<V> { x: V, window: Window });
    max_pool_with_indices(MaxPoolWithIndices<V> { x: V, window: Window, column_major: bool })
        returns_list;
    max_unpool(MaxUnpool<V> { x: V, indices: V, output_shape: Option<V>, window: Window });

    // Norms over rows
    embed_layer_norm(EmbedLayerNorm<V> {
        words: V, word_ids: V, positions: V, position_ids: Option<V>, segments: Option<V>,
        segment_ids: Option<V>, scale: V, bias: V, mask: Option<V>, epsilon: f64,
    }) returns_list;
    gated_rms_norm(GatedRmsNorm<V> {
        x: V, scale: V, gate: V, epsilon: f64, activation: Activation,
    });
    layer_norm(LayerNorm<V> { x: V, scale: V, bias: Option<V>, axis: i64, epsilon: f64 });
    layer_norm_with_statistics(LayerNormWithStatistics<V> { norm: LayerNorm<V>, stash: Element })
        returns_list;
    log_softmax(LogSoftmax: AlongAxis<V>);
    rms_norm(RmsNorm<V> { x: V, scale: V, axis: i64, epsilon: f64 });
    rms_norm_with_statistics(RmsNormWithStatistics<V> { norm: RmsNorm<V>, stash: Element })
        returns_list;
    skip_layer_norm(SkipLayerNorm<V> {
        sum: V, scale: V, bias: Option<V>, epsilon: f64, centred: bool, has_statistics: bool,
    }) returns_list;
    softmax(Softmax: AlongAxis<V>);

    // Norms over channels
    batch_norm(BatchNorm<V> { x: V, norm: NormWeights<V>, spatial: bool });
    batch_norm_into_filters(BatchNormIntoFilters<V> {
        weight: V, bias: Option<V>, norm: NormWeights<V>,
    }) returns_list;
    batch_norm_terms(BatchNormTerms<V> { norm: NormWeights<V>, element: Element }) returns_list;
    batch_norm_training(BatchNormTraining<V> {
        x: V, norm: NormWeights<V>, spatial: bool, momentum: f64,
    }) returns_list;
    group_norm(GroupNorm<V> {
        x: V, scale: V, bias: V, groups: usize, epsilon: f64, scales_groups: bool,
        stash: Option<Element>,
    });
    group_norm_terms(GroupNormTerms: GroupNorm<V>) returns_list;
    instance_norm(InstanceNorm<V> { x: V, scale: V, bias: V, epsilon: f64 });
    instance_norm_terms(InstanceNormTerms: InstanceNorm<V>) returns_list;
    lp_normalization(LpNormalization<V> { x: V, axis: i64, is_euclidean: bool });
    lrn(Lrn<V> { x: V, size: usize, alpha: f64, beta: f64, bias: f64 });
    mean_variance_normalization(MeanVarianceNormalization<V> {
        x: V, axes: List<i64>, epsilon: f64, divides: bool,
    });
    scale_channels(ScaleChannels<V> { x: V, factor: V, shift: V, spatial: bool });
    scale_channels_terms(ScaleChannelsTerms: ScaleChannels<V>) returns_list;

    // Attention
    attention(Attention<V> {
        q: V, k: V, v: V, mask: Option<V>, past_key: Option<V>, past_value: Option<V>,
        /// Whether a mask that is shorter than the keys hides the rest, rather than broadcasting.
        pads_mask: bool,
        /// For each item of the batch, the keys that are not padding.
        lengths: Option<V>,
        /// How many keys a query sees before its own position, and after it.
        left: Option<i64>, right: Option<i64>,
        heads: Option<usize>, key_heads: Option<usize>, scale: Option<f64>, softcap: f64,
        shown: Option<ScoreStage>,
    }) returns_list;
    block_sparse_bias(BlockSparseBias<V> {
        /// For each layout, the blocks that each row of blocks sees, in compressed sparse rows.
        row_starts: V, columns: V,
        query: V, lengths: V, total: V, heads: usize, block_size: usize,
    });
    flex_attention(FlexAttention<V, G> {
        q: V, k: V, v: V, scale: Option<f64>, precision: Option<Element>, score_mod: Option<G>,
        prob_mod: Option<G>,
    });
    group_query_attention(GroupQueryAttention<V> {
        /// The query, the key and the value, or one tensor that packs them.
        operands: Vec<V>,
        /// For each item of the batch, the position of its last token.
        last_positions: V,
        /// The greatest number of tokens, past and new.
        total: V,
        /// For each item, how many of the queries are no padding.
        new_tokens: Option<V>,
        /// How many keys a query sees, its own included, and whether the cache drops older ones.
        window: Option<i64>, slides: bool,
        norms: Option<HeadNorms<V>>, cache_codes: Option<CacheCodes<V>>,
        heads: usize, key_heads: usize, past_key: Option<V>, past_value: Option<V>,
        rotary: Option<RotaryTables<V>>, attention_bias: Option<V>, sinks: Option<V>, causal: bool,
        scale: Option<f64>, softcap: f64, shown: Option<ScoreStage>,
    }) returns_list;
    multi_head_attention(MultiHeadAttention<V> {
        /// The query, the key and the value. The last of fewer packs those that are missing.
        operands: Vec<V>,
        /// How much of the past is filled, if it was allocated ahead.
        past_length: Option<V>,
        bias: Option<V>, past_key: Option<V>, past_value: Option<V>, options: MultiHead<V>,
    }) returns_list;
    packed_attention(PackedAttention<V> {
        projected: V, past: Option<V>, sizes: Option<List<usize>>, keeps_present: bool,
        options: MultiHead<V>,
    }) returns_list;
    repeated_scaled_dot_product(RepeatedScaledDotProduct<V> {
        q: V, k: Reshape<V>, v: Reshape<V>, options: DotProduct<V>,
    });
    scaled_dot_product(ScaledDotProduct<V> { q: V, kt: V, v: V, options: DotProduct<V> });

    // Work on some of the tokens
    attend_tokens(AttendTokens<V, G> {
        /// The tokens that the queries hold, and those that the keys hold.
        queries: Option<V>, keys: Option<V>,
        operands: Vec<V>, roles: List<AttentionRole>,
        /// Attention over the operands, whose result has its tokens along `axis`.
        body: G, axis: usize,
    });
    expect_no_skipped_token(ExpectNoSkippedToken<V> { x: V, tokens: V });
    pack_tokens(PackTokens<V> {
        x: V,
        /// The tokens that `x` holds, if not all, and those that the result is to hold.
        from: Option<V>, to: V, axis: usize,
        /// The rank that `x` is broadcast to, if it need not have each token.
        broadcast_rank: Option<usize>,
    });
    packed_target(PackedTarget<V> { of: Packed<V>, target: V, how: Reshaping, to_axis: usize });
    padded_shape(PaddedShape<V> { of: Packed<V>, start: i64, end: Option<i64> });
    read_tokens(ReadTokens<V> {
        of: Packed<V>, range: TokenRange,
        /// Whether the range is a Gather's one index, and so leaves no axis.
        is_index: bool,
    });
    tokens_in_range(TokensInRange<V> {
        /// A tensor of tokens, and those that it holds.
        like: V, held: Option<V>, axis: usize, range: TokenRange,
    });
    unmasked_tokens(UnmaskedTokens<V> {
        like: V, axis: usize, masks: Vec<V>, roles: List<AttentionRole>,
        /// These count whatever the masks say.
        read: List<TokenRange>,
    });
    unpack_tokens(UnpackTokens<V> {
        of: Packed<V>,
        /// What the result will be multiplied by, and whether as the right operand of a MatMul.
        weights: Option<V>, is_product: bool,
    });
    zero_padding(ZeroPadding<V> { x: V, mask: V });

    // Rotary embeddings
    ms_rotary_embedding(MsRotaryEmbedding<V> {
        x: V, positions: V, cos: V, sin: V, heads: usize, width: usize, interleaved: bool,
    });
    multimodal_rotary_embedding(MultimodalRotaryEmbedding<V> {
        rotation: MsRotaryEmbedding<V>, sections: List<usize>, alternates: bool, scale: f64,
    });
    rotary_embedding(RotaryEmbedding<V> {
        x: V, tables: RotaryTables<V>, heads: Option<usize>, width: usize,
    });
    rotate_halves(RotateHalves<V> { x: V, cos: V, sin: V });

    // Layers with a state
    causal_conv_with_state(CausalConvWithState<V> {
        x: V, weight: V, bias: Option<V>, past: Option<V>, activation: Activation, dilation: usize,
        channels_last: bool,
    }) returns_list;
    dynamic_quantize_lstm(DynamicQuantizeLstm<V> {
        /// Its weights are codes, with their last two axes swapped.
        lstm: Lstm<V>,
        w_scale: V, w_zero_point: V, r_scale: V, r_zero_point: V,
    }) returns_list;
    gru(Gru<V> { layer: Recurrent<V>, linear_before_reset: bool }) returns_list;
    linear_attention(LinearAttention<V> {
        q: V, k: V, v: V, past: Option<V>, heads: usize, value_heads: usize, scale: Option<f64>,
        /// Whether the state after each token is an output too.
        keeps_states: bool,
        /// The logarithm of what the state keeps at each step, for the gated rules.
        decay: Option<V>,
        /// The rate of the correction, for the delta rules.
        beta: Option<V>,
    }) returns_list;
    lstm(Lstm<V> {
        layer: Recurrent<V>, initial_c: Option<V>, peepholes: Option<V>, input_forget: bool,
    }) returns_list;
    rnn(Rnn: Recurrent<V>) returns_list;

    // Quantisation
    conv_integer(ConvInteger<V> {
        x: V, weight: V, x_zero: Option<V>, weight_zero: Option<V>, window: Window, groups: usize,
    });
    dequantize_linear(DequantizeLinear<V> {
        x: Quantized<V>, granularity: Granularity, to: Option<Element>,
    });
    dynamic_quantize_linear(DynamicQuantizeLinear: V) returns_list;
    mat_mul_integer(MatMulInteger<V> { a: V, b: V, a_zero: Option<V>, b_zero: Option<V> });
    q_linear_conv(QLinearConv<V> {
        x: Quantized<V>, weight: Quantized<V>, bias: Option<V>, scale: V, zero_point: V,
        window: Window, groups: usize,
    });
    q_linear_mat_mul(QLinearMatMul<V> {
        a: Quantized<V>, b: Quantized<V>, scale: V, zero_point: V,
    });
    quantize_linear(QuantizeLinear<V> { x: V, to: Quantizer<V> });

    // Codes that share bytes
    dequantize_packed(DequantizePacked<V> {
        x: V, format: BlockFormat, shape: List<usize>, to: Element,
    });
    pack_codes(PackCodes<V> { x: V, digits: Digits, to: Element });
    unpack_codes(UnpackCodes<V> { x: V, count: V, digits: Digits });

    // Float operators with the quantisation around them
    dequantized_global_mean(DequantizedGlobalMean: Quantized<V>);
    quantized_conv(QuantizedConv<V> {
        x: Quantized<V>, weight: Quantized<V>, bias: Option<V>, window: Window, groups: usize,
        epilogue: Epilogue<V>, to: Option<Quantizer<V>>,
    });
    quantized_mat_mul(QuantizedMatMul<V> {
        a: Quantized<V>, b: Quantized<V>, c: Option<V>, transposes_b: bool, epilogue: Epilogue<V>,
        to: Option<Quantizer<V>>,
    });
    quantized_max_pool(QuantizedMaxPool<V> { x: Quantized<V>, window: Window, to: Quantizer<V> });
    requantize(Requantize<V> {
        x: Quantized<V>, combine: Combine<V>, activation: Activation, to: Quantizer<V>,
    });
    scaled_mat_mul_integer(ScaledMatMulInteger<V> {
        product: MatMulInteger<V>, scale: V, epilogue: Epilogue<V>,
    });

    // ONNX Runtime's quantised operators
    blocks_by_column(BlocksByColumn<V> { x: Quantized<V>, options: NBits });
    bnb4_weights(Bnb4Weights<V> {
        packed: V, scales: V, k: usize, n: usize, block_size: usize, is_normal: bool,
        transposes: bool,
    });
    dynamic_quantize_mat_mul(DynamicQuantizeMatMul<V> { a: V, b: Quantized<V>, bias: Option<V> });
    gather_block_quantized(GatherBlockQuantized<V> {
        data: V, indices: V, scales: V, zero_points: Option<V>, format: BitBlocks,
        gather_axis: i64, quantize_axis: i64,
    });
    mat_mul_integer_to_float(MatMulIntegerToFloat<V> {
        a: Quantized<V>, b: Quantized<V>, bias: Option<V>,
    });
    mat_mul_n_bits(MatMulNBits<V> {
        a: V, weights: V, bias: Option<V>, options: NBits, epilogue: Epilogue<V>,
    });
    n_bits_weights(NBitsWeights<V> {
        packed: V, scales: V, zero_points: Option<V>, groups: Option<V>,
    });
    q_gemm(QGemm<V> {
        a: Quantized<V>, b: Quantized<V>, c: Option<V>, alpha: f64, scale: Option<V>,
        zero_point: Option<V>,
    });

    // Images
    affine_grid(AffineGrid<V> { theta: V, size: V, align_corners: bool });
    crop_and_resize(CropAndResize<V> {
        x: V, boxes: V, images: V, size: V, is_nearest: bool, extrapolation: f64,
    });
    grid_sample(GridSample<V> { x: V, grid: V, sampler: GridSampler });
    image_decoder(ImageDecoder<V> { stream: V, format: PixelFormat });
    max_roi_pool(MaxRoiPool<V> { x: V, rois: V, output: List<usize>, scale: f64 });
    non_max_suppression(NonMaxSuppression<V> {
        boxes: V, scores: V, most_per_class: Option<V>, iou_threshold: Option<V>,
        score_threshold: Option<V>, centred: bool,
    });
    resize(Resize<V> {
        x: V, roi: Option<V>, scales: Option<V>, sizes: Option<V>, options: Resizing,
    });
    roi_align(RoiAlign<V> {
        x: V, rois: V, images: V, output: List<usize>, scale: f64, takes_max: bool,
        half_pixel: bool, sampling_ratio: usize,
    });

    // Signals
    cosine_window(CosineWindow<V> { size: V, terms: List<f64>, periodic: bool, element: Element });
    dft(Dft<V> { x: V, length: Option<V>, axis: Option<V>, inverse: bool, onesided: bool });
    mel_weight_matrix(MelWeightMatrix<V> {
        filters: V, dft_length: V, sample_rate: V, lower_hertz: V, upper_hertz: V, element: Element,
    });
    phase(Phase<V> { real: V, imaginary: V });
    stft(Stft<V> { x: V, step: V, window: Option<V>, length: Option<V>, onesided: bool });

    // Text
    murmur_hash(MurmurHash<V> { x: V, seed: i64, is_unsigned: bool });
    regex_full_match(RegexFullMatch<V> { x: V, pattern: V });
    string_concat(StringConcat: Pair<V>);
    string_normalizer(StringNormalizer<V> {
        x: V, stopwords: List<Text>, is_case_sensitive: bool, case: LetterCase,
    });
    string_split(StringSplit<V> { x: V, delimiter: Text, max_splits: Option<u64> }) returns_list;
    tf_idf_vectorizer(TfIdfVectorizer<V> { x: V, pool: V, grams: NGrams });
    tokenizer(Tokenizer<V> {
        x: V,
        /// Without any, each character is a token.
        patterns: Option<V>,
        are_separators: bool, shortest: usize, marks: bool, padding: Text,
    });

    // Tables: features
    feature_rows(FeatureRows: V);
    binarizer(Binarizer<V> { x: V, threshold: f64 });
    feature_vectorizer(FeatureVectorizer<V> { inputs: Vec<V>, widths: List<usize> });
    imputer(Imputer<V> { x: V, missing: V, imputed: V });
    normalizer(Normalizer<V> { x: V, norm: RowNorm });
    scaler(Scaler<V> { x: V, offset: V, scale: V });
    take_features(TakeFeatures<V> { x: V, indices: V });

    // Tables: keys and maps
    cast_map(CastMap<V> { map: V, to: Element, len: Option<usize> });
    dict_vectorizer(DictVectorizer<V> { map: V, vocabulary: V });
    look_up(LookUp<V> {
        x: V, keys: V,
        /// One for each key, and then the default.
        values: V,
        last_counts: bool,
        /// Whether a key that is NaN matches.
        finds_nan: bool,
    });
    one_hot_encoder(OneHotEncoder<V> { x: V, categories: V, allows_unknown: bool });
    zip_map(ZipMap<V> { x: V, width: usize, keys: V, columns: List<usize> });

    // Tables: models
    classify(Classify<V> {
        scores: V, labels: V, transform: ScoreTransform,
        /// The second of two classes also wins if the best score is above this.
        second_above: Option<f64>,
    }) returns_list;
    svm_classifier(SvmClassifier<V> {
        kernels: V, pairs: ClassPairs<V>, labels: V, transform: ScoreTransform,
    }) returns_list;
    transform_scores(TransformScores<V> { scores: V, transform: ScoreTransform });
    tree_classifier(TreeClassifier<V> {
        x: V, trees: Trees<V>, labels: V, base: Option<V>, transform: ScoreTransform,
    }) returns_list;
    tree_regressor(TreeRegressor<V> {
        x: V, trees: Trees<V>, targets: usize, aggregate: Aggregate, base: Option<V>,
        transform: ScoreTransform, keeps_type: bool,
    });

    // Random numbers
    bernoulli(Bernoulli<V> { probabilities: V, element: Option<Element>, seed: Option<V> })
        is_impure;
    dropout(Dropout<V> {
        x: V, ratio: Option<V>, training: V, mask: Option<Element>, seed: Option<V>,
    }) returns_list is_impure;
    idle_dropout(IdleDropout<V> { x: V, mask: Option<Element> }) returns_list;
    multinomial(Multinomial<V> { logits: V, samples: usize, element: Element, seed: Option<V> })
        is_impure;
    random(Random<V> { shape: List<usize>, element: Element, law: RandomLaw, seed: Option<V> })
        takes_context is_impure;
    random_like(RandomLike<V> { x: V, element: Option<Element>, law: RandomLaw, seed: Option<V> })
        is_impure;

    // Sequences and optionals
    concat_from_sequence(ConcatFromSequence<V> { sequence: V, axis: i64, new_axis: bool });
    optional(Optional: Option<V>) takes_context;
    optional_get_element(OptionalGetElement: V);
    optional_has_element(OptionalHasElement: Option<V>) takes_context;
    sequence_at(SequenceAt<V> { sequence: V, position: V });
    sequence_construct(SequenceConstruct: Vec<V>) takes_context;
    sequence_erase(SequenceErase<V> { sequence: V, position: Option<V> });
    sequence_insert(SequenceInsert<V> { sequence: V, item: V, position: Option<V> });
    sequence_length(SequenceLength: V);
    split_to_sequence(SplitToSequence<V> { x: V, split: Option<V>, axis: i64, keep_dims: bool });

    // Subgraphs, and the user's operators
    batched_scan(BatchedScan<V, G> {
        lengths: Option<V>, initial: Vec<V>, inputs: Vec<V>, reversed: List<bool>, body: G,
        outputs: List<ScanOutput>,
    }) returns_list;
    cached(Cached<G> { slot: usize, body: G }) returns_list takes_context;
    if_(If<V, G> { condition: V, then: G, otherwise: G }) returns_list;
    loop_(Loop<V, G> {
        limit: Option<V>, condition: Option<V>, initial: Vec<V>, body: G, number_rank: usize,
        condition_rank: usize, outputs: List<ScanOutput>,
    }) returns_list takes_context;
    scan(Scan<V, G> {
        initial: Vec<V>, inputs: Vec<V>, axes: List<i64>, reversed: List<bool>, body: G,
        outputs: List<ScanOutput>,
    }) returns_list takes_context;
    sequence_map(SequenceMap<V, G> { inputs: Vec<V>, body: G, outputs: usize })
        returns_list takes_context;
    supplied(Supplied<V> {
        /// Its position in the option `ops`.
        operator: usize,
        inputs: Vec<Option<V>>, attributes: Vec<NamedAttribute<V>>, opset: i64,
        named_outputs: usize,
    }) returns_list takes_context is_impure;
}
