"""The former name of `TypeLookup`."""

from onnxsmith.transforms.rewriting.type_lookup import TypeLookup

Facts = TypeLookup
