"""The check that test pairs are written like the training pairs."""

import random
import unicodedata
from urllib.parse import quote

import pytest

from kit.core.failures import InputError
from kit.data.pairs import Pairs
from kit.data.text.alphabets import check_same_script

WORDS = {
    "arabic": "كيف يتم إصلاح سقف ما طريقة قياس باب هل يمكن طلاء جدار متى يبدأ الدرس أين تقع المدرسة لماذا",
    "russian": "как починить крышу где купить билет когда начнётся урок почему небо синее сколько стоит хлеб",
    "turkish": "kapı nasıl silinir ışık ne şekilde seçilir hangi gün iğne şişe sınır çizilir bu kilit ağaç",
    "french": "où acheter un billet comment réparer le vélo quelle météo demain à paris été très bon école",
    "chinese": "怎么 修理 电脑 如何 清洗 地毯 我的 水壶 什么 办法 哪里 可以 买到 火车票 明天 天气",
    "english": "how do I mend a roof where can we buy tickets when does the lesson start why is it blue",
}


def pairs(language, count, seed=0):
    chance = random.Random(seed)
    return Pairs(*([" ".join(chance.sample(WORDS[language].split(), 5)) + "?" for _ in range(count)] for _ in "ab"))


def misread(saved, read):
    return lambda text: text.encode(saved, "replace").decode(read, "replace")


def unaccented(text):
    return unicodedata.normalize("NFD", text.replace("ı", "i")).encode("ascii", "ignore").decode()


@pytest.mark.parametrize("count", [8, 200])
@pytest.mark.parametrize(
    ("language", "damage", "cause"),
    [
        ("arabic", misread("cp1256", "cp1252"), "wrong encoding"),
        ("arabic", misread("cp1256", "cp720"), "wrong encoding"),
        ("arabic", misread("unicode_escape", "ascii"), "test.csv has escapes"),
        ("arabic", lambda text: text.encode("ascii", "xmlcharrefreplace").decode(), "test.csv .*HTML"),
        ("russian", quote, "test.csv .*URL"),
        ("russian", misread("cp1251", "cp866"), "wrong encoding"),
        ("turkish", misread("cp1254", "cp1252"), "wrong encoding"),
        ("turkish", misread("cp1252", "cp1252"), "test.csv .*lost"),
        ("turkish", unaccented, "--any-script"),
        ("french", misread("cp1252", "cp850"), "wrong encoding"),
        ("chinese", misread("gbk", "big5"), "--any-script"),
    ],
)
def test_damaged_test_pairs_are_refused_with_a_line_of_each_and_the_cause(language, damage, cause, count):
    train, test = pairs(language, 150), pairs(language, count, 1).map_text(damage)
    with pytest.raises(InputError, match=cause) as refusal:
        check_same_script(train, test, "train.csv", "test.csv")
    assert any(text in str(refusal.value) for text in train.first)


def test_a_damaged_training_file_and_a_partly_damaged_test_file_are_refused():
    sound = pairs("arabic", 150)
    escaped = sound.map_text(misread("unicode_escape", "ascii"))
    with pytest.raises(InputError, match="train has escapes"):
        check_same_script(escaped, sound, "train", "test")
    with pytest.raises(InputError, match="test has escapes"):
        check_same_script(sound, sound + sound + escaped, "train", "test")
    with pytest.raises(InputError, match=r"test .*empty"):
        check_same_script(sound, Pairs([""] * 150, sound.second), "train", "test")


@pytest.mark.parametrize("language", ["turkish", "french"])
def test_a_training_file_that_lost_only_its_accented_letters_is_refused(language):
    sound = pairs(language, 150)
    with pytest.raises(InputError, match="train has escapes"):
        check_same_script(sound.map_text(misread("unicode_escape", "ascii")), sound, "train", "test")
    with pytest.raises(InputError, match="--any-script"):
        check_same_script(sound.map_text(unaccented), sound, "train", "test")


def test_escapes_are_seen_in_english_too_but_a_few_pairs_may_be_about_them():
    sound = pairs("english", 150)
    with pytest.raises(InputError, match=r"test .*URL"):
        check_same_script(sound, sound.map_text(quote), "train", "test")
    check_same_script(sound, Pairs([r"What is \x00 in C?"], ["Is Pokémon in São Paulo?"]), "train", "test")
    check_same_script(sound, Pairs(["Is Pokémon 100% free?"] * 150, sound.second), "train", "test")


@pytest.mark.parametrize("language", WORDS)
def test_sound_test_pairs_of_any_number_pass(language):
    train, other = pairs(language, 100), pairs("russian" if language == "english" else "english", 100)
    for seed, count in enumerate([1, 2, 3, 5, 8, 20, 100] * 3, 1):
        test = pairs(language, count, seed)
        check_same_script(train, test, "train", "test")
        check_same_script(train, test.map_text(lambda text: unicodedata.normalize("NFD", text) + " 2?"), "a", "b")
        check_same_script(train + other, test, "train", "test")
    check_same_script(train, pairs(language, 95, 99) + pairs("chinese", 5), "train", "test")
    check_same_script(train, Pairs(["7-3", ""], ["7/3", "😀"]), "train", "test")
