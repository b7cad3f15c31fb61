import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.blends.methods.inputs import BlendInputs
from kit.data.augmentation.augment import augment
from kit.data.pairs import labelled_pairs, rows_of
from kit.data.reading.pair_files import read_training_file
from kit.data.tables import ReadOptions
from kit.data.text.countries import read_countries
from kit.data.text.steps import TextSteps, expand_steps, fold_text, question_key, steps_for, token_text, word_text


def prepared(steps, text, countries=None):
    return TextSteps(expand_steps(steps), countries or {})(text)


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ("nfkc", "ﻻ ﻣﺎ", "لا ما"),
        ("marks", "\u200fما\u202c", "ما"),
        ("diacritics", "مَدْرَسَةٌ", "مدرسة"),
        ("tatweel", "جمـــيل", "جميل"),
        ("letters", "إلى آخر مدرسة", "الي اخر مدرسه"),
        ("digits", "١٩ ۲۰", "19 20"),
        ("punctuation", "مَا هذا؟!", "مَا هذا"),
        ("elongation", "حلووووو 1000", "حلو 1000"),
        ("light", " \u200fمَا  أجمـــل\tﻻ؟ ", "ما أجمل لا؟"),
        ("mawdoo3", "مَا (هذا)، يا صديقييي؟ 1000$", "ما هذا ، يا صديقي ؟ 1000"),
        ("aravec", "مَا أجمـــل المدرسةُ و الحديقة؟", "ما اجمل المدرسه والحديقه ؟"),
        ("aravec,aravec", "1000 أأنت", "100 اانت"),
        ("tha3aroon", "مَا “هذا”،هنا؟", "مَا “ هذا ” ، هنا ؟"),
        ("tokens", "C++, C# or F#? (x+y) = -5, 3-4 $9 😀!", "c++ c# or f# x + y = -5 3 4 $ 9 😀"),
        ("terms", "At 12:30, 7;3 or 2.4GHz?", "at 12:30 : 7 ; 3 or 2.4ghz ."),
        ("folded", "C++ or C#?", "c or c"),
        ("tokens", "مَا هذا، يا صديقي؟", "ما هذا يا صديقي"),
        ("tokens", "iPhone怎么修理？これ", "iphone 怎 么 修 理 こ れ"),
        ("unspaced", "น้ำดี ก 한국어", "น้ำ ำดี ก 한국어"),
        ("none", " مَا ", " مَا "),
    ],
)
def test_step(steps, text, expected):
    assert prepared(steps, text) == expected


@pytest.mark.parametrize("steps", ["clean", "words", "terms", "clean,signs,unspaced"])
@pytest.mark.parametrize(
    "texts",
    [
        ["7-3", "7/3", "7:3", "7.3", "7,3", "7 3", "73", "7^3", "7*3", "7+3", "7%3", "7!3"],
        ["a != b", "a = b", "a == b", "a <= b", "a := b", "a - b", "a / b", "a b", "a.b", "a \\ b", "a_b", "a[b]"],
        ["10²", "102", "10₂", "10⁻²", "10-2"],
        ["1½", "11/2", "5", "5!", "-5", ".5", "5%", "$5", "5'", '5"', "n", "n!", "!n", "-n"],
        ["(a+b)*c", "a+(b*c)", "f(x)", "f'(x)", "ok :)", "ok :(", "C", "C#", "C++", ".NET", "NET"],
        ["آرد", "ارد", "sınır", "sinir", "año", "ano", "мой", "мои", "Henry III", "Henry II"],
    ],
)
def test_default_steps_keep_what_carries_meaning(steps, texts):
    assert len({prepared(steps, text) for text in texts}) == len(set(map(question_key, texts))) == len(texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["What is 7-3?", "what is 7 − 3", "What is ٧-٣ ?"],
        ["10²", "10^2"],
        ["Well, it's well-known.", "well it’s “well known”!"],
        ["IŞIK", "Işık", "ışık"],
        ["KAPI HANGİ GÜN", "kapı hangi gün"],
        ["Is Erdoğan in İzmir?", "is erdoğan in izmir"],
        ["ما أجمل المدرسة؟", "ما اجمل المدرسه"],
    ],
)
def test_spellings_of_one_question_have_one_key(texts):
    assert len(set(map(question_key, texts))) == 1


@given(st.characters(categories=["P", "Sm", "Sc"]))
def test_any_sign_between_numbers_is_a_word(sign):
    assert set(prepared("terms", f"12{sign}30").split()) - {"12", "30", prepared("words", f"12{sign}30")}


def test_a_capital_i_is_folded_by_the_language_of_the_questions():
    turkish, english = ["ısı nasıl ölçülür", "bu ne"], ["Is it hot?"] * 9 + ["Where is Diyarbakır?"]
    assert TextSteps(steps_for("words", turkish))("ISI NASIL") == "ısı nasıl"
    assert TextSteps(steps_for("words", english))("IS IT") == "is it"
    pairs = labelled_pairs([(*turkish, 1), ("ISI NASIL ÖLÇÜLÜR", "BU NE", 1)])
    assert BlendInputs([], pairs, 1).graph.ends.tolist() == [[0, 1], [0, 1]]
    assert steps_for("tokens", turkish) == expand_steps("tokens")


def test_a_madda_is_dropped_only_in_arabic_that_is_spelt_both_ways():
    arabic = ["ما أكبر دولة في آسيا؟", "ما أصغر دولة في اسيا؟", "أين آثار آلات الزراعة؟", "أين اثار الات الصيد؟"]
    persian = ["آرد یا ارد؟", "آب یا اب؟", "آن یا ان؟"]
    assert TextSteps(steps_for("words", arabic))("آسيا") == "اسيا"
    for questions in (persian, arabic[::2], []):
        assert TextSteps(steps_for("words", questions))("آرد") == "آرد"


def test_countries_are_unified_as_whole_words_and_users_can_add_more(tmp_path):
    (tmp_path / "countries.csv").write_text("name,unified\nبلاد النيل,مصر\n")
    table = read_countries(tmp_path / "countries.csv")
    text = "المملكة الأردنية  الهاشمية والجمهورية السورية وسنغافورا وبلاد النيل والأكلات السورية"
    assert prepared("inception", text, table) == "الأردن وسوريا وسنغافورة ومصر والأكلات السورية"
    assert prepared("folded,countries", "المملكة الأردنية الهاشمية؟", table) == "الاردن"


@given(st.text())
def test_light_text_has_no_extra_spaces_and_can_be_distorted(text):
    light = prepared("light", text)
    assert light == " ".join(light.split())
    pairs = labelled_pairs([(f"{light} {number}", light * number, number % 2) for number in range(12)])
    noisy = augment(pairs, "noisy", 0)
    assert rows_of(noisy) == rows_of(augment(pairs, "noisy", 0))
    assert rows_of(noisy)[:12] == rows_of(pairs)
    assert noisy.labels[12:15].tolist() == [1, 1, 0]


def test_negative_transitive_replaces_one_side_at_a_time():
    pairs = labelled_pairs([("a", "A", 1), ("b", "B", 1), ("a", "b", 0)])
    negatives = {row[:2] for row in rows_of(augment(pairs, "transitive", 0)) if row[2] == 0}
    assert negatives == {("a", "b"), ("A", "b"), ("a", "B")}


def test_consistent_removes_contradictions_and_random_negatives_avoid_groups():
    pairs = labelled_pairs([("a", "b", 1), ("b", "c", 1), ("a", "c", 0)] * 30)
    assert ("a", "c", 0) not in rows_of(augment(pairs + labelled_pairs([("x", "y", 0)]), "transitive", 0))
    assert set(augment(pairs, "transitive", 0).labels) == {0, 1}, "a model needs both labels"
    assert len(augment(pairs, "random_negatives", 0)) == len(pairs)


def test_contrasts_change_one_telling_word_of_a_paraphrase_in_the_datas_own_spelling():
    rows = [("ما اكبر مدينه", "اذكر اكبر مدينه", 1), ("ما اكبر بحر", "ما اصغر بحر", 0), ("a", "the last one", 1)]
    assert rows_of(augment(labelled_pairs(rows), "contrasts", 0)) == [*rows, ("ما اكبر مدينه", "اذكر اصغر مدينه", 0)]


def test_the_runner_ups_counts(shared):
    pairs = read_training_file(shared / "nsurl/train.csv", ReadOptions()).pairs.map_text(TextSteps(("tha3aroon",)))
    steps = ["positive_transitive", "negative_transitive", "symmetric", "reflexive"]
    results = [augment(pairs, ",".join(steps[:count]), 0) for count in (1, 2, 3, 4)]
    counts = [(len(result), result.labels.sum()) for result in results]
    assert counts == [(12707, 6271), (17487, 6271), (34974, 12542), (45514, 23082)]


def test_nsurl_has_the_same_tokens_as_folded_words(shared):
    questions = read_training_file(shared / "nsurl/train.csv", ReadOptions()).pairs.questions()
    assert list(map(token_text, questions)) == list(map(fold_text, questions))
    assert len(set(map(word_text, questions))) == len(set(map(fold_text, questions)))


@given(st.text("aB7 \n:;.!-+#()'²½İIΣ：\u200b\u064e\u0301أ中ก"))
def test_a_questions_key_is_that_of_its_whole_text(text):
    assert question_key(text) == (word_text(text) or text.strip())
