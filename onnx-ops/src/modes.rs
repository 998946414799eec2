//! The attributes that choose among a few methods. The first variant is the spec's default.

modes! {
    enum Direction in "snake_case" { Forward, Reverse, Bidirectional }
    enum GridMode in "snake_case" { Linear, Nearest, Cubic }
    enum GridPadding in "snake_case" { Zeros, Border, Reflection }
    enum LetterCase in "UPPERCASE" { None, Lower, Upper }
    /// The mean is the sum over the total weight of the targets that count.
    enum LossReduction in "snake_case" { Mean, Sum, None }
    enum PadMode in "snake_case" { Constant, Reflect, Edge, Wrap }
    enum PixelFormat in "UPPERCASE" { Rgb, Bgr, #[strum(serialize = "Grayscale")] Grayscale }
    enum ResizeAspect in "snake_case" { Stretch, NotLarger, NotSmaller }
    enum ResizeCoordinates in "snake_case" {
        HalfPixel, HalfPixelSymmetric, PytorchHalfPixel, AlignCorners, Asymmetric, TfHalfPixelForNn,
        TfCropAndResize,
    }
    enum ResizeMode in "snake_case" { Nearest, Linear, Cubic }
    enum ResizeRounding in "snake_case" {
        RoundPreferFloor, RoundPreferCeil, Floor, Ceil,
        /// ONNX Runtime's choice before opset 11, where the spec makes none.
        CeilIfShrinking,
    }
    /// How an update joins the element that it lands on. With `None` it replaces it, and of several
    /// updates the last one stays, as in ONNX Runtime.
    enum ScatterReduction in "snake_case" { None, Add, Mul, Max, Min, Mean }
}

enums! {
    #[derive(Copy)]
    enum Reduction { L1, L2, LogSum, LogSumExp, Max, Mean, Min, Prod, Sum, SumSquare }

    /// The elements of its window that an average pool divides by.
    #[derive(Copy)]
    enum PoolDivisor {
        Input,
        InputAndPadding,
        /// Also those that overhang the padding.
        Window,
    }

    #[derive(Copy)]
    enum RandomLaw { Normal { mean: f64, scale: f64 }, Uniform { low: f64, high: f64 } }
}
