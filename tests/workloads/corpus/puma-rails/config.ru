# A Rails application that renders a list.
require "rails"
require "action_controller/railtie"

class Shop < Rails::Application
  config.root = __dir__
  config.eager_load = false
  config.cache_classes = true
  config.secret_key_base = "corpus"
  config.logger = Logger.new("shop.log")
end
Shop.initialize!
Shop.routes.draw { get "/items/:shelf", to: "items#index", as: :items }

class ItemsController < ActionController::Base
  def index
    @items = (1..10).map { |id| { id: id, name: "item_#{id * 7919}", price: id * 1.25 } }
    render template: "items", layout: false
  end
end

run Shop
