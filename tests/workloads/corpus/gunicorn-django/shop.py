"""A Django site that renders rows of a database. Run as a script, it fills the database."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="corpus",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
    ],
)
application = get_wsgi_application()

from django.db import connection, models
from django.http import HttpResponse
from django.template import engines
from django.urls import path

PAGE = "{% for item in items %}<li>{{ item.name|title }}: {{ item.price|floatformat:2 }}{% endfor %}"


class Item(models.Model):
    name = models.CharField(max_length=40)
    shelf = models.IntegerField()
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "shop"


def items(request, shelf):
    found = Item.objects.filter(shelf=shelf).order_by("-price")
    return HttpResponse(engines["django"].from_string(PAGE).render({"items": found}, request))


urlpatterns = [path("items/<int:shelf>/", items)]

if __name__ == "__main__":
    with connection.schema_editor() as editor:
        editor.create_model(Item)
    Item.objects.bulk_create(Item(name=f"item {n}", shelf=n % 50, price=n) for n in range(1000))
