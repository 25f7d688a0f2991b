"""The SAPC study of Park, Lee, Park and Kim (2026), rerun with their method and with ours."""
