"""The rules of `dyadscope.spelling` that gaze studies use."""

from dyadscope.spelling import label_key, require_distinct
from dyadscope.spelling import name_key as key

__all__ = ["key", "label_key", "require_distinct"]
