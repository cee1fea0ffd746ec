"""A method's features for a data set, and the disk cache of them and of finished folds."""

from dorf._util.build import code_digest, key_of
from dorf.features.extraction import Features, extract_features, extract_together
from dorf.features.fingerprint import fingerprint, is_cached
from dorf.features.store import Store, decode, encode, open_store

__all__ = [
    "Features",
    "Store",
    "code_digest",
    "decode",
    "encode",
    "extract_features",
    "extract_together",
    "fingerprint",
    "is_cached",
    "key_of",
    "open_store",
]
