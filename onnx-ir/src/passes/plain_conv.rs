//! A convolution that nothing follows within its call, so that what comes next can be folded into
//! its weights.

use crate::{Arg, Call, ValueId};

#[derive(Clone)]
pub struct PlainConv {
    x: ValueId,
    pub weight: ValueId,
    pub bias: Option<ValueId>,
    window: Arg,
    groups: Arg,
}

impl PlainConv {
    /// `None` for a FusedConv with an addend or an activation, which come between the weights and
    /// the next node.
    pub fn of(call: &Call) -> Option<Self> {
        let ("conv", [Arg::Value(x), Arg::Value(weight), bias, window, groups, epilogue]) =
            (call.function, &call.args[..])
        else {
            return None;
        };
        let conv = Self {
            x: *x,
            weight: *weight,
            bias: bias.value(),
            window: window.clone(),
            groups: groups.clone(),
        };
        (*epilogue == record!(Epilogue::NONE)).then_some(conv)
    }

    pub fn into_call(self) -> Call {
        let Self { x, weight, bias, window, groups } = self;
        call!(conv(x, weight, bias, window, groups, record!(Epilogue::NONE)))
    }
}
