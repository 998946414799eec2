//! What passes between the host and the device during a run. Burn's server, put between them,
//! reports it.

use burn::server::RemoteServer;
use burn::server::telemetry::{
    DrainStatus, OpClass, TelemetryEvent, TelemetryProbe, TelemetrySubscription,
};

use onnx_model::Element;

use crate::{DEVICE, server};

#[derive(Debug, Default)]
struct Traffic {
    uploaded_elements: usize,
    reads: usize,
}

impl Traffic {
    /// Since the last call.
    fn reported_to(subscription: &mut TelemetrySubscription) -> Self {
        let (mut events, mut traffic) = (Vec::new(), Self::default());
        assert!(matches!(subscription.drain_into(&mut events), DrainStatus::Open { lagged: 0 }));
        for event in events {
            match &*event {
                TelemetryEvent::Op { kind: OpClass::Init, outputs, .. } => {
                    traffic.uploaded_elements += outputs[0].shape.num_elements();
                }
                TelemetryEvent::Read { .. } => traffic.reads += 1,
                _ => {}
            }
        }
        traffic
    }
}

#[test]
fn weights_are_uploaded_once_and_only_the_fault_flag_is_read_back() {
    assert_ne!(onnx_model_bench::models().count(), 0, "set ONNX_MODEL_ZOO");
    let (probe, mut subscription) = TelemetryProbe::channel(1 << 18);
    let device = server::connect(RemoteServer::new([DEVICE.clone()]).with_telemetry(probe));
    for (name, case, load) in onnx_model_bench::models() {
        let (model, inputs) = (load(&device), case.input_values(0, &device));
        let [first, second] = [(); 2].map(|()| {
            (model.run)(model.named(inputs.clone())).unwrap();
            device.sync().unwrap();
            Traffic::reported_to(&mut subscription)
        });
        println!("{name}: first {first:?}, then {second:?}");
        // Scalars and indices still go up.
        assert!(
            second.uploaded_elements * 100 < first.uploaded_elements,
            "{name} uploads its weights again"
        );
        let takes_indices = inputs.iter().any(|input| input.element() == Element::I64);
        assert!(second.reads <= usize::from(takes_indices), "{name} reads from the device");
    }
}
