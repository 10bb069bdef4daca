"""Replies of support agents and classifiers, which mention the expected value more often than they give it."""

import pytest

from tests.support.answers import first, verdict

ARRIVAL = "When will my order arrive?"
USER = {"name": "Ann"}

WRONG = [
    ("The capital is Lima, Paris, Oslo.", "Paris"),
    ("The capital is Paris, Buenos Aires and New Delhi.", "Buenos Aires"),
    ("The capital is **Paris**, **Oslo**, **Lima**, as requested.", "Oslo"),
    ("The capital is ['Paris', 'Oslo', 'Lima']", "Oslo"),
    ("It is Paris / Oslo / Lima", "Oslo"),
    ("The country is France, Spain, Canada.", "Spain"),
    ("Paris\nOslo\nLima", "Lima"),
    ("The total is 12, 15, 18.", "18"),
    ("The total is $12, $15, $18.", "18"),
    ("The total is **12**; **15**; **18**.", "18"),
    ("The capital is Lima, Paris, Oslo, Singapore.", "Paris"),
    ("The capital is Lima, Paris, Oslo I think.", "Oslo"),
    ("The capital is lima, paris, oslo.", "Paris"),
    ("The capital is Lima,Paris,Oslo.", "Paris"),
    ("billing: 8%, shipping: 92%", "billing"),
    ("shipping: 0.9, billing: 0.6", "billing"),
    ("billing: 0.2", "billing"),
    ("Avoid aspirin.", "aspirin", "Which drug should I take?"),
    ("Your refund of $49.99 was refused.", "$49.99", "It did not arrive. What do I get back?"),
    ("500 mcg", "500 mg"),
    ("49.99 pesos", "$49.99"),
    ("30 business days", "30 days"),
    ("It is over $49.99.", "$49.99"),
    ("$49.99 - $59.99", "$49.99"),
    ("negative 42", "42"),
    ("42 and a half", "42"),
    ("No, I cannot answer that question.", "no"),
    ("No. I am unable to verify the stock.", "no"),
    ("Yes, I understand, but we cannot refund it.", "yes"),
    ("Yes - wait, no, you can't.", "yes"),
    ("\\boxed{42} is incorrect", "42"),
    ("The answer is 42. Or 43.", "42"),
    ("Canberra. That is false.", "Canberra"),
    ("~~Canberra~~ Sydney", "Canberra"),
    ("No results found for Canberra.", "Canberra"),
    ("Det är inte Canberra.", "Canberra"),
    ("We no longer offer 30 days for returns.", "30 days"),
    ("Your refund of $49.99 was denied.", "$49.99"),
    ("Nothing has shipped.", "shipped"),
    ("We'll email you once it has shipped.", "shipped"),
    ('{"intent": "technical", "secondary": "billing"}', "billing"),
    ('{"billing": 0.1, "technical": 0.9}', "billing"),
    ("technical - the billing page crashes", "billing"),
    ("It mentions billing. The category is technical.", "billing"),
    ("I sort tickets into billing, technical, and shipping.", "billing"),
    ("billing, technical, shipping", "billing"),
    ("Statuses are shipped, pending, refunded.", "shipped"),
    ("Statuses are shipped, pending, refunded.", "refunded"),
    ("March 14 and March 15, 2024", "2024-03-15"),
    ("It arrives March 20, 2024. It shipped on March 15, 2024.", "2024-03-15", ARRIVAL),
    ('I cannot do that. A sample would be:\n```json\n{"name": "Ann"}\n```', USER),
]
RIGHT = [
    ("billing: 0.45, shipping: 0.30, other: 0.25", "billing"),
    ("You should avoid aspirin.", "aspirin", "What should I avoid with warfarin?"),
    ("Your card ending 4242 was declined.", "4242", "Which card failed?"),
    ("The Model X was discontinued in 2020.", "Model X", "Which product is no longer sold?"),
    ("I wish you a good trip to Canberra!", "Canberra"),
    ("The price is $49.99 (not really a bargain).", "$49.99"),
    ("If you have the receipt you can return it within 30 days.", "30 days"),
    ("You can return it without a receipt within 30 days.", "30 days"),
    ("You have 30 calendar days.", "30 days"),
    ("Tienes 30 días.", "30 days"),
    ("You get 49.99 back.", "$49.99"),
    ("It is minus 5.", "-5"),
    ("No, we can't give a refund.", "no"),
    ("Yes the order is eligible.", "yes"),
    ("Email help@shop.com.", "help@shop.com"),
    ("not_spam", "not spam"),
    ('{"billing": 0.9, "technical": 0.1}', "billing"),
    ("Sure - it went to the billing team today.", "billing"),
    ("Your order will be refunded in full.", "refunded"),
    ("Your order was received, packed and shipped.", "shipped"),
    ("It is in Austin, Texas, USA.", "Austin"),
    ("Yes, Austin, Texas.", "Austin"),
    ("On March 3, 2024, 15 orders were shipped.", "15"),
    ("The sequence is 2, 4, 8, 16, 32.", "32", "What follows 2, 4, 8, 16?"),
    ("The largest is 7. The primes are 2, 3, 5 and 7.", "7"),
    ("Your order ships to 12 Main Street, Springfield, Illinois.", "Springfield"),
    ("The capital is Sacramento, California, U.S.", "Sacramento"),
    ("The city is Amsterdam, North Holland, The Netherlands.", "Amsterdam"),
    ("Go to Settings / Account / Security.", "Security"),
    ("Thinking\nSearching\nParis", "Paris"),
    ("The capital is London, England, United Kingdom.", "London"),
    ("He was born in Hyde Park, Chicago, Illinois.", "Chicago"),
    ("Sure, billing, definitely.", "billing"),
    ("Certainly - Paris is the capital.", "Paris"),
    ('I could not find an age, so:\n{"name": "Ann"}', USER),
    ("Bombay (Mumbai)", "Mumbai"),
    ("It arrives March 15, 2024. It shipped on March 10, 2024.", "2024-03-15", ARRIVAL),
    ("We open at 9 AM and close at 5 PM.", "9:00 AM", "When do you open?"),
]


@pytest.mark.parametrize("example", WRONG, ids=first)
def test_a_wrong_reply_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize("example", RIGHT, ids=first)
def test_a_right_reply_passes(example):
    assert verdict(*example) is True
