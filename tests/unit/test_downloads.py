import pytest

from imagebuild.oci.downloads import pull_bytes

SIZES = {"a": 1, "b": 10, "c": 100, "d": 1000}


def image(layers):
    return [(layer, SIZES[layer]) for layer in layers]


@pytest.mark.parametrize(
    ("has", "wants", "expected"),
    [
        ("abc", "abc", 0),
        ("abc", "ab", 0),
        ("ab", "abc", 100),
        ("abc", "adc", 1100),
        ("abc", "bc", 110),
        ("a", "acdc", 1100),
    ],
)
def test_a_node_downloads_from_the_first_changed_layer_on(has, wants, expected):
    assert pull_bytes(image(has), image(wants)) == expected
