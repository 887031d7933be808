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


if YOGA:
    # It has no function for the web alone, and reads its own staged files through this one.
    read_file = utils.get_image_data_iter
    utils.get_image_data_iter = lambda url: read_file(url) if url.startswith("file://") else download(url)
else:
    utils.open_external_uri = download
