"""The hints derived from column names."""

import pytest

from splitscore.schema.identifiers.name_hints import get_name_hint, split_name

NAMES_BY_HINT = {
    "identifier": "id ID customerID PassengerId user_id_str id_client patnr InvoiceNo order_ref "
    "sku customer_code idcode price_id upc imei",
    "entity": "customer Name last_name firstname account candidate kid email",
    "unit": "district class subject station_name",
    "category": "state zip_code zipcode error_code country_id city_name",
    "time": "year week_no date_key day_of_year birthyear age created_at",
    "quantity": "paid unpaid amount_paid uric_acid lipid thyroid valid fluid humid bid covid "
    "hybrid num_calls NumberOfRooms customer_id_count revenue_per_customer discount "
    "opioid carotid medicaid void",
    None: "v x1 No 2020 größe 顧客",
}


@pytest.mark.parametrize(
    ("name", "hint"),
    [(name, hint) for hint, names in NAMES_BY_HINT.items() for name in names.split()],
)
def test_name_hint_matches_expected(name, hint):
    assert get_name_hint(split_name(name)) == hint


@pytest.mark.parametrize("name", ["customerID", "Customer ID", "customer_id2", "CUSTOMERID"])
def test_name_variants_split_into_same_words(name):
    assert split_name(name) == ["customer", "id"]
