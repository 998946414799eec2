//! `dims(…)`: writes sizes into the declarations of the graph's inputs, as if the exporter had.

use std::collections::BTreeSet;

use super::Name;
use crate::Result;
use crate::error::some_of;
use crate::fact::axis_index;
use crate::proto::{Dimension, GraphProto, ValueInfoProto};

pub fn fix(graph: &mut GraphProto, dims: &[(Name, usize)]) -> Result<()> {
    for (name, size) in dims {
        fix_one(graph, &name.text, *size).map_err(|error| name.blame(error))?;
    }
    Ok(())
}

fn fix_one(graph: &mut GraphProto, name: &str, size: usize) -> Result<()> {
    let size = i64::try_from(size).map_err(|_| error!("{size} is too large for a dimension"))?;
    let symbols = BTreeSet::from_iter(
        graph.input.iter_mut().flat_map(axes).map(|axis| axis.dim_param.clone()),
    );
    if !name.is_empty() && symbols.contains(name) {
        let mut all = graph.input.iter_mut().chain(&mut graph.output).flat_map(axes);
        return all
            .try_for_each(|axis| if axis.dim_param == name { set(axis, size) } else { Ok(()) });
    }
    let place =
        name.rsplit_once(':').and_then(|(input, axis)| Some((input, axis.parse::<i64>().ok()?)));
    let Some((input, axis)) = place else {
        let symbols =
            some_of(symbols.iter().map(String::as_str).filter(|symbol| !symbol.is_empty()));
        bail!(
            "no input has a dimension {name:?}; those with names are {symbols}, and any can be \
             given as \"input:axis\""
        );
    };
    let Some(position) = graph.input.iter().position(|info| info.name == input) else {
        bail!(
            "the model has no input {input:?}; it takes {}",
            some_of(graph.input.iter().map(|info| &*info.name))
        );
    };
    let axes = axes(&mut graph.input[position]);
    let rank = axes.len();
    let axis = axis_index(axis, rank)
        .ok_or_else(|| error!("{input:?} has no axis {axis}; it declares {rank} axes"))?;
    set(&mut axes[axis], size)
}

fn axes(info: &mut ValueInfoProto) -> &mut [Dimension] {
    let shape = info.kind.as_mut().and_then(|kind| kind.tensor.as_mut()?.shape.as_mut());
    shape.map_or(&mut [], |shape| &mut shape.dim)
}

fn set(axis: &mut Dimension, size: i64) -> Result<()> {
    if let Some(fixed) = axis.dim_value.replace(size).filter(|&fixed| fixed >= 0 && fixed != size) {
        bail!("this dimension is fixed at {fixed} already");
    }
    Ok(())
}
