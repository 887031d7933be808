"""What Glance downloads from. A file holds its own name, and none is called `missing`."""

import io
import urllib.response

from glance.common.scripts import utils

from lab_compat import YOGA


def download(url: str) -> urllib.response.addinfourl:
    name = url.rpartition("/")[2]
    if name == "missing":
        raise FileNotFoundError(url)
    return urllib.response.addinfourl(io.BytesIO(name.encode()), {"content-length": len(name)}, url)


# Yoga opens the URL one call further up.
setattr(utils, "get_image_data_iter" if YOGA else "open_external_uri", download)
