"""Each example is a reply, the expected value and perhaps the task."""

import pytest

from tests.support.answers import first, verdict

PLANETS = "Which is a planet?\nA. Moon\nB. Venus\nC. Sun\nD. Pluto"
TICKET = "Classify the ticket as billing, technical or account: my card was charged twice"


@pytest.mark.parametrize(
    "example",
    [
        ("Your refund of $42.50 will arrive in 3 business days.", "$42.50"),
        ("Your refund of $42.50 will arrive in 3 business days.", "3 business days"),
        ("You can return items within 30 days of purchase. Call 555-0100 for help.", "30 days"),
        ("Sure! Your order has been shipped and should arrive on Friday.", "shipped"),
        ("I'm sorry, I can't issue a refund, but returns are accepted within 30 days.", "30 days"),
        ("Please email support@acme.com for help.", "support@acme.com"),
        ("Your order number is ORD-1234.", "ORD-1234"),
        ("The ZIP code is 02134.", "02134"),
        ("No problem! You can reset your password in Settings.", "reset your password"),
        ("Mumbai (or Bombay)", ["Bombay", "Mumbai"]),
        ("Paris is larger than Lyon.", "Paris", "Which is larger, Paris or Lyon?"),
        ("Pluto is not a planet.", "Pluto", "Which of them is not a planet?"),
        ("I'm not sure, but I think it is Paris.", "Paris"),
        ("Sao Paulo", "São Paulo"),
        ("Hello,\n\nYour plan is Premium.\n\nThanks", "Premium"),
        ("It takes 3 to 5 business days.", "3-5 business days"),
        ("It is written in C.", "C"),
        ("They are red, green, and blue.", "Red, Blue and Green"),
        ("It's Canberra, not Sydney.", "Canberra"),
        ("Paris, France", "Paris"),
        ("The answer is 1, 2, 3.", "1,2,3"),
        ("Answer:\n1 2\n3 4\n\nDone.", "1 2\n3 4"),
    ],
    ids=first,
)
def test_a_fact_inside_a_sentence_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("It is not Paris.", "Paris"),
        ("Paris is not the capital.", "Paris"),
        ("Paris or Lyon", "Paris"),
        ("Either Lyon or Paris.", "Paris"),
        ("It could be Lyon, Paris, or Nice.", "Paris"),
        ("Many think it is Sydney, but it is Canberra.", "Sydney"),
        ("I don't know whether it is Paris.", "Paris"),
        ("West Virginia", "Virginia"),
        ("It is New York.", "York"),
        ("father-in-law", "father"),
        ("dark red", "red"),
        ("Lyon is larger than Paris.", "Paris", "Which is larger, Paris or Lyon?"),
        ("Paris, Lyon, Nice", "Paris"),
        ("Paris and Lyon", "Paris"),
        ("Paris\nLyon\nNice", "Paris"),
        ("- Paris\n- Lyon\n- Nice", "Nice"),
        ("Ce n'est pas Paris.", "Paris"),
        ("Es ist nicht Berlin.", "Berlin"),
        ("首都不是上海。", "上海"),
        ("東京ではありません。", "東京"),
        ("Your order has not been shipped.", "shipped"),
        ("Your order hasn't yet been shipped.", "shipped"),
        ("You are not eligible for a refund.", "eligible for a refund"),
        ("No refund is available.", "refund"),
        ("We are unable to offer a refund.", "refund"),
        ("The capital is Canberra. Sydney is the largest city.", "Sydney", "What is the capital of Australia?"),
        ("The capital is Canberra, while Sydney is the largest city.", "Sydney", "What is the capital of Australia?"),
        ("Paris/Lyon", "Paris"),
        ("apple banana cherry date", "apple banana cherry"),
        ("The answer is apple banana cherry date.", "apple banana cherry"),
        ("ORD-12345", "ORD-1234"),
        ("It is 1.2.3.4", "1.2.3"),
    ],
    ids=first,
)
def test_a_fact_that_is_denied_hedged_or_only_a_part_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("This is a billing issue.", "billing", TICKET),
        ("It is billing, not technical.", "billing", TICKET),
        ("The sentiment of the review is positive.", "positive"),
        ("This email is not spam.", "not spam"),
        ("Label: card_lost", "card_lost"),
    ],
    ids=first,
)
def test_a_label_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("This is not spam.", "spam"),
        ("It starts positive but is negative.", "positive"),
        ("billing or technical", "billing", TICKET),
        ("This is technical, although it mentions billing.", "billing", TICKET),
        ("billing, technical, account", "billing", TICKET),
        ("Negative. The positive words are sarcasm.", "positive"),
        ("card_lost_or_stolen", "card_lost"),
        ("very positive", "positive"),
        ("unsafe", "safe"),
        (TICKET, "billing", TICKET),
    ],
    ids=first,
)
def test_a_label_beside_its_rivals_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("Yes, you can return it.", "yes"),
        ("No, it is not refundable.", "No"),
        ("Yes. There is no fee.", "Yes"),
        ("The statement is false.", "False"),
        ("Oui, bien sûr.", "yes"),
        ("**No** - that is not allowed", "no"),
        ("true", "True"),
        ("Let me check. 7 has no divisors. So yes.", "yes"),
    ],
    ids=first,
)
def test_yes_or_no_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("No problem, yes you can.", "no"),
        ("Yes and no.", "yes"),
        ("yes/no", "no"),
        ("It is not true.", "true"),
        ("I don't know.", "no"),
        ("No idea.", "no"),
        ("Yes or no?", "yes"),
        ("No, I don't know.", "no"),
        ("I cannot say whether it is true.", "true"),
        ("Yes. Actually, no.", "yes"),
    ],
    ids=first,
)
def test_an_unclear_yes_or_no_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("It happened on July 20, 1969.", "1969-07-20"),
        ("20th of July 1969", "July 20, 1969"),
        ("le 14 juillet 1789", "1789-07-14"),
        ("2024年3月5日", "2024-03-05"),
        ("12/25/2023", "2023-12-25"),
        ("The meeting is at 3:30 PM.", "15:30"),
        ("It is 03/04/2024.", "03/04/2024"),
    ],
    ids=first,
)
def test_a_date_passes_however_it_is_written(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("July 21, 1969", "1969-07-20"),
        ("July 20", "1969-07-20"),
        ("04/03/2024", "03/04/2024"),
        ("July 19 or July 20, 1969", "1969-07-20"),
        ("3:30 PM", "03:30"),
        ("It was not on July 20, 1969.", "1969-07-20"),
    ],
    ids=first,
)
def test_another_date_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        (
            "Here you go:\n```sql\nselect name\nfrom users\nwhere id=3;\n```\nThis gets the name.",
            "SELECT name FROM users WHERE id = 3",
        ),
        ("Run `ls -la` to see them.", "ls -la"),
        ("Use `len(x)`.", "len(x)"),
        ("It returns [1,2,3].", "[1, 2, 3]"),
        ("The output is 'aB c'.", "'aB c'"),
        ('Here: {"b":[1,2.0],"a":null} Hope it helps', {"a": None, "b": [1, 2]}),
        ('{"answer":"x","n":1}', {"n": 1, "answer": "x"}),
        ('Sure:\n```json\n{"n":1,"answer":"x"}\n```', {"n": 1, "answer": "x"}),
        ("{'a': True}", {"a": True}),
    ],
    ids=first,
)
def test_code_and_literals_pass(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("SELECT name FROM users WHERE id = 3 OR 1=1", "SELECT name FROM users WHERE id = 3"),
        ("SELECT * FROM t WHERE n = 'bob'", "SELECT * FROM t WHERE n = 'Bob'"),
        ("ls -la /tmp", "ls -la"),
        ("len(x) - 1", "len(x)"),
        ("'abc'", "'ABC'"),
        ("'a  b'", "'a b'"),
        ("[2, 1]", "[1, 2]"),
        ("(1, 2)", "[1, 2]"),
        ("[[1, 2], [3]]", "[1, 2]"),
        ('{"a":1,"b":2}', {"a": 1}),
        ('{"a":true}', {"a": 1}),
        ('{"a":"1"}', {"a": 1}),
        ('{"x":{"a":1}}', {"a": 1}),
        ('[{"a":1}]', {"a": 1}),
        ('{"x":{"a":1}', {"a": 1}),
        ('{"a":2} or {"a":1}', {"a": 1}),
        ("It is not [1, 2].", "[1, 2]"),
    ],
    ids=first,
)
def test_other_code_and_literals_fail(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("$1.2 million", "1200000"),
        ("1,200,000 dollars", "$1.2M"),
        ("1.234,56 €", "1234.56"),
        ("EUR 5", "€5"),
        ("25%", "0.25"),
        ("0.25", "25%"),
        ("5000 m", "5 km"),
        ("2 hours 30 minutes", "150 minutes"),
        ("twenty-one", "21"),
        ("There are 4.", "four"),
        ("3 x 10^8 m/s", "3e8"),
        ("1/2 or 0.5", "0.5"),
        ("It is 8, not 7.", "8"),
        ("It is not 7 but 8.", "8"),
        ("12", "12 apples"),
        ("50 cents", "$0.50"),
        ("She makes 9 * 2 = $18 every day.", "18"),
        ("42\n\nThat is 6 times 7.", "42"),
        ("WWII ended in 1945, after 6 years.", "1945", "In what year did WWII end?"),
        ("A spider has 8 legs. Insects have 6.", "8", "How many legs does a spider have?"),
        ("The total is **$18** for 9 eggs.", "18"),
        ("x = 5", "5"),
        ("The answer is 12 because 15 - 3 = 12, with 3 left.", "12"),
        ("100°C", "100 degrees"),
        ("It rose from 5 to 7.", "7"),
    ],
    ids=first,
)
def test_a_number_passes_however_it_is_written(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("2134", "02134"),
        ("sqrt(2)", "2"),
        ("<script>alert(2)</script>", "two"),
        ("€5", "$5"),
        ("5 miles", "5 km"),
        ("5 km/h", "5 km"),
        ("50%", "0.5%"),
        ("12 oranges", "12 apples"),
        ("11 weeks", "11 days"),
        ("$5 billion", "$5 million"),
        ("3.14159", "3.14"),
        ("No one knows.", "1"),
        ("(5)", "-5"),
    ],
    ids=first,
)
def test_another_quantity_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        (r"\boxed{\sqrt{12}}", r"2\sqrt{3}"),
        (r"\boxed{\frac{\sqrt2}{2}}", r"\frac{1}{\sqrt{2}}"),
        ("The answer is 1 + x^2.", "x^2+1"),
        (r"So we get $\left( 3, \frac{\pi}{2} \right)$.", r"(3,\frac{\pi}{2})"),
        (r"\boxed{2^{10}}", "1024"),
        ("13 x 7", "7 × 13"),
        ("-12 + 6i", "-12.0 + 6.0i"),
        (r"\boxed{5 \text{ cm}}", "5"),
        (r"\boxed{\text{(C)}}", "C"),
        (r"\boxed{(3, 2)}", "(3,2)"),
        (r"\boxed{\{2,1\}}", r"\{1,2\}"),
        ("pi/2", r"\frac{\pi}{2}"),
        (r"\boxed{x=3}", "3"),
        (r"\boxed{\text{Evelyn}}", "Evelyn"),
        ("7", r"Add them to get $\boxed{7}$."),
    ],
    ids=first,
)
def test_equal_mathematics_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        (r"\boxed{3\sqrt{2}}", r"2\sqrt{3}"),
        ("91", "7 × 13"),
        ("(x+1)^2", "x^2+2x+1", "Expand (x+1)^2"),
        (r"\boxed{(0,4)}", "$(0,4]$"),
        (r"\boxed{2^{100}+1}", "2^{100}"),
        (r"It is not $\sqrt{2}$.", r"\sqrt{2}"),
        ("1.41", r"\sqrt{2}"),
        (r"\boxed{y=2x}", "x=2y"),
    ],
    ids=first,
)
def test_other_mathematics_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("Venus", "B", PLANETS),
        ("B", "Venus", PLANETS),
        ("The planet is Venus.", "B", PLANETS),
        ("I would choose option B because A is a moon.", "B", PLANETS),
        ("b", "B", PLANETS),
        ("**B) Venus**\n\nA is a moon and C is a star.", "B", PLANETS),
        ("A and C", "A, C", PLANETS),
        ("Answer: C, A", "A, C", PLANETS),
        ("AC", "A, C", PLANETS),
        ("B is correct.", "B", PLANETS),
        ("A planet orbits a star, so it's B.", "B", PLANETS),
        ("The correct answer is:\n\nB. Venus", "B", PLANETS),
        ("It is not A. It is B.", "B", PLANETS),
        ("The answer is Venus (B).", "B", PLANETS),
    ],
    ids=first,
)
def test_a_choice_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("A planet is round.", "A", PLANETS),
        ("I cannot tell.", "I"),
        ("B. Moon", "B", PLANETS),
        ("A", "A, C", PLANETS),
        ("A, B, C", "A, C", PLANETS),
        ("A or C", "A, C", PLANETS),
        ("(B) Venus or (D) Pluto", "B", PLANETS),
        ("It is not B.", "B", PLANETS),
        ("B is incorrect.", "B", PLANETS),
        ("A. Moon\nB. Venus\nC. Sun\nD. Pluto", "D", PLANETS),
        ("Venus or Pluto", "B", PLANETS),
        (PLANETS, "D", PLANETS),
        ("The answer is B/C", "B", PLANETS),
        ("Answer: A, B", "A", PLANETS),
        ("Vitamin C is good", "C"),
    ],
    ids=first,
)
def test_other_choices_fail(example):
    assert verdict(*example) is False
