"""What lets one set of programs serve every release."""

import os
from collections.abc import Callable, Iterable
from typing import Any

YOGA = os.environ["LAB_RELEASE"] == "yoga"

# Yoga's Python has no wsgiref.types.
WSGIEnvironment = dict[str, Any]
StartResponse = Callable[..., Any]
WSGIApplication = Callable[[WSGIEnvironment, StartResponse], Iterable[bytes]]
