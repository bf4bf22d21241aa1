import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.output_paths import check_output_path


@pytest.mark.parametrize("name", ["a\0b.csv", "a" * 300 + ".csv"], ids=["a null byte", "too long"])
def test_check_output_path_rejects_an_invalid_file_name(tmp_path, name):
    with pytest.raises(bz.InputError, match="cannot be written"):
        check_output_path(tmp_path / name, sources=[], overwrite=False)
