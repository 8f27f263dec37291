"""A struck statement is known in other words, and its neighbours are left alone."""

import pytest

from threadkeep.text.repeats import Struck, without_words_of

REX = "My dog Rex weighs 14 kg. He is a beagle, and my cat Mia weighs 4 kg."
WEIGHT = "The user's dog weighs 14 kg."
ALLERGIES = "I am allergic to peanuts and shellfish."
ANA = "My sister Ana, a nurse from Porto, has two cats."
CHINESE = "我的狗叫旺財，體重14公斤。我對花生和海鮮過敏。"
SAME = object()


@pytest.mark.parametrize(
    ("source", "old", "correction", "again", "left"),
    [
        (REX, WEIGHT, "The dog weighs 17 kg.", "The dog's weight is fourteen kilos.", ""),
        (REX, WEIGHT, None, "user: My dog Rex weighs 14 kg.", "user: My dog Rex weighs …."),
        (REX, "Rex weighs 14 kg.", None, "The user has a 14 kg dog.", ""),
        (REX, "Rex weighs 14 kg.", None, "Rex weighs 14 kg, and Mia weighs 4 kg.", "Mia weighs 4 kg."),
        (REX, WEIGHT, None, "The user's dog is called Rex.", SAME),
        (REX, WEIGHT, None, "The user's dog is a beagle.", SAME),
        (REX, WEIGHT, None, "The user's cat weighs 4 kg.", SAME),
        ("Rex weighs 14 kg. Max weighs 14 kg.", "Rex weighs 14 kg.", None, "Max weighs 14 kg.", SAME),
        (REX, "Rex weighs 41 kg.", "Rex weighs 17 kg.", "Rex weighs 14 kg.", ""),
        (REX, "Rex weighs 17 kg.", "Rex weighs 17 kg.", "user: My dog Rex weighs 14 kg.", ""),
        ("Ana lives in Porto.", "Ana lives in Braga.", "Ana lives in Braga.", "Ana lives in Porto.", ""),
        (ALLERGIES, "Allergic to peanuts.", None, "The user has a peanut allergy.", ""),
        (ALLERGIES, "Allergic to peanuts.", None, "The user is allergic to shellfish.", SAME),
        (ALLERGIES, "Allergic to peanuts.", None, ALLERGIES, "I am allergic to … and shellfish."),
        ("I hate mornings. I love tea.", "The user dislikes mornings.", None, "Hates mornings.", ""),
        ("I hate mornings. I love tea.", "The user dislikes mornings.", None, "Likes tea.", SAME),
        ("I do not eat meat.", "Does not eat meat.", None, "The user avoids meat.", ""),
        ("I do not like cats.", "Likes cats.", None, "The user does not like cats.", SAME),
        (ANA, ANA, ANA.replace("Porto", "Braga"), "Ana comes from Porto.", ""),
        (ANA, "Ana is from Porto.", "Ana is from Braga.", "Ana works as a nurse.", SAME),
        (ANA, "Ana is from Porto.", "Ana is from Braga.", "The sister has 2 cats.", SAME),
        (CHINESE, "狗的體重是14公斤。", "狗的體重是17公斤。", "體重為十四公斤。", ""),
        (CHINESE, "狗的體重是14公斤。", None, "使用者的狗叫旺財。", SAME),
        (CHINESE, "使用者對花生過敏。", None, "對花生過敏", ""),
        (CHINESE, "使用者對花生過敏。", None, "使用者對海鮮過敏。", SAME),
        ("Moro em Lisboa e tenho dois gatos.", "Mora em Lisboa.", None, "O usuário vive em Lisboa.", ""),
        ("Moro em Lisboa e tenho dois gatos.", "Mora em Lisboa.", None, "Tem dois gatos.", SAME),
    ],
)
def test_what_is_left_of_a_statement_from_the_same_source(source, old, correction, again, left):
    struck = Struck(old, [source], correction)
    assert struck.rest_of(again, has_its_source=True) == (again if left is SAME else left)


@pytest.mark.parametrize(
    ("again", "is_struck"),
    [
        ("Rex weighs 14 kg", True),
        ("The dog Rex weighs fourteen kg.", True),
        ("Rex weighs 15 kg.", False),
        ("Max weighs 14 kg.", False),
        ("Rex no longer weighs 14 kg.", False),
        ("Rex weighed 14 kg as a puppy.", False),
    ],
)
def test_from_another_message_any_difference_may_be_another_fact(again, is_struck):
    left = Struck("Rex weighs 14 kg.", [REX]).rest_of(again, has_its_source=False)
    assert left == ("" if is_struck else again)


def test_the_source_is_found_in_a_long_message():
    message = "".join(f"Crate {n} weighs {n} kg. " for n in range(20, 3000)) + REX
    struck = Struck(WEIGHT, [message])
    assert struck.rest_of("The dog is 14 kilos.", has_its_source=True) == ""
    assert struck.rest_of("Crate 21 weighs 21 kg.", has_its_source=True) == "Crate 21 weighs 21 kg."


def test_words_that_only_an_erased_message_had_become_gaps():
    erased = "My dog is at Kowalski's, door code 4821."
    text = "The dog Rex weighs 14 kg, and stays with Kowalski (4821)."
    assert without_words_of(text, erased, [REX]) == "The dog Rex weighs 14 kg, and stays with … (…)."
    assert without_words_of("狗14公斤，密碼4821。", "密碼是4821", [CHINESE]) == "狗14公斤，…。"
