"""What the package says of itself."""

import importlib.metadata
import inspect
import pydoc

import pytest

import mflq


@pytest.mark.parametrize("name", ["", *mflq.__all__])
def test_help_opens_with_words(name):
    subject = getattr(mflq, name, mflq)
    text = pydoc.plain(pydoc.render_doc(subject, title="%s"))
    assert text.index(inspect.getdoc(subject).splitlines()[0]) < 300
    assert "numpy.dtype" not in text


def test_the_version_is_the_distributions():
    assert mflq.__version__ == importlib.metadata.version("mflq")
