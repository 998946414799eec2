//! State that is found by its type, so that whoever holds it need not know what kinds there are.

use core::any::{Any, TypeId};
use core::iter::successors;

use once_cell::race::OnceBox;

use crate::prelude::*;

/// At most one value of each type. Finding one takes no lock and writes nothing.
#[derive(Default)]
pub struct Attachments(OnceBox<Link>);

struct Link {
    id: TypeId,
    value: Box<dyn Any + Send + Sync>,
    rest: Attachments,
}

impl Attachments {
    /// The `T`, which starts as its default.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> &T {
        let value = self.get_or_add(TypeId::of::<T>(), || Box::new(T::default()));
        value.downcast_ref().expect("a link has the id of its value")
    }

    /// The `T`, if anything has asked for it.
    pub fn find<T: Any>(&self) -> Option<&T> {
        let mut links = successors(self.0.get(), |link| link.rest.0.get());
        links.find(|link| link.id == TypeId::of::<T>())?.value.downcast_ref()
    }

    fn get_or_add(&self, id: TypeId, new: fn() -> Box<dyn Any + Send + Sync>) -> &dyn Any {
        let mut rest = self;
        loop {
            let link =
                rest.0.get_or_init(|| Box::new(Link { id, value: new(), rest: Self::default() }));
            if link.id == id {
                return &*link.value;
            }
            rest = &link.rest;
        }
    }
}
